//! Messages from the outputs and their threads to the user.

use crossbeam_channel::{Receiver, Sender, bounded};

/// Nobody reads more at once, so further ones are dropped.
pub const CAPACITY: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    News(String),
    /// The final report repeats it.
    Trouble(String),
}

/// Each copy tells a lasting trouble once, so that a full disk does not fill the log too.
#[derive(Clone)]
pub struct Notifier {
    sender: Sender<Notice>,
    trouble: Option<String>,
}

pub fn channel() -> (Notifier, Receiver<Notice>) {
    let (sender, receiver) = bounded(CAPACITY);
    (Notifier { sender, trouble: None }, receiver)
}

impl Notifier {
    pub fn news(&self, text: String) {
        let _ = self.sender.try_send(Notice::News(text));
    }

    /// A passing trouble: it is told once, and left out of the final report.
    pub fn news_once(&mut self, text: String) {
        if self.trouble.replace(text.clone()).as_ref() != Some(&text) {
            self.news(text);
        }
    }

    pub fn trouble(&mut self, text: String) {
        if self.trouble.replace(text.clone()).as_ref() != Some(&text) {
            let _ = self.sender.try_send(Notice::Trouble(text));
        }
    }

    /// Returns whether there was a trouble to end.
    pub fn end_trouble(&mut self) -> bool {
        self.trouble.take().is_some()
    }
}
