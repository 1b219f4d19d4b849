//! Spares the search from going through a row again while nothing in it has changed.
//!
//! Each new strand restarts the search, and a young one is searched for whenever any other source
//! stalls a launch. Most rows are then as they were.

use super::episode::Axis;

/// The spacing of launches is an estimate that never stands quite still.
const SAME_BLUR: f64 = 0.01;

/// All that the search of a row depends on.
#[derive(Clone)]
pub struct Question {
    pub axis: Axis,
    pub places: Vec<f64>,
    /// The places to look back from, by index.
    pub seeds: Vec<usize>,
    pub blur: f64,
    /// The score that a chain needs.
    pub bar: f64,
}

impl Question {
    /// The answer may then hold chains below the later bar, but lacks none above it.
    fn covers(&self, later: &Self) -> bool {
        self.axis == later.axis
            && self.bar <= later.bar
            && (self.blur - later.blur).abs() <= SAME_BLUR * self.blur
            && self.seeds == later.seeds
            && self.places == later.places
    }
}

#[derive(Clone)]
pub struct Memo<T> {
    /// Each with whether it was asked for since the last [`Self::forget_unused`].
    answers: Vec<(Question, T, bool)>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { answers: Vec::new() }
    }
}

impl<T> Memo<T> {
    pub fn answer(&mut self, question: Question, work_out: impl FnOnce(&Question) -> T) -> &T {
        let known = self.answers.iter().position(|(earlier, ..)| earlier.covers(&question));
        let index = known.unwrap_or_else(|| {
            let answer = work_out(&question);
            self.answers.push((question, answer, true));
            self.answers.len() - 1
        });
        let (_, answer, used) = &mut self.answers[index];
        *used = true;
        answer
    }

    pub fn forget_unused(&mut self) {
        self.answers.retain_mut(|(.., used)| std::mem::take(used));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question() -> Question {
        Question { axis: Axis::Ends, places: vec![1.0, 2.0], seeds: vec![0], blur: 1.0, bar: 9.0 }
    }

    #[test]
    fn only_the_same_row_gets_the_same_answer() {
        let cases = [
            (Question { bar: 9.5, blur: 1.005, ..question() }, "old"),
            (Question { bar: 8.5, ..question() }, "new"),
            (Question { blur: 1.1, ..question() }, "new"),
            (Question { axis: Axis::Begins, ..question() }, "new"),
            (Question { seeds: vec![1], ..question() }, "new"),
            (Question { places: vec![1.0, 3.0], ..question() }, "new"),
        ];
        for (later, expected) in cases {
            let mut memo = Memo::default();
            memo.answer(question(), |_| "old");
            assert_eq!(*memo.answer(later, |_| "new"), expected);
        }
    }

    #[test]
    fn an_answer_lasts_until_a_search_goes_without_it() {
        let mut memo = Memo::default();
        for attempt in 0..3 {
            assert_eq!(*memo.answer(question(), |_| attempt), 0);
            memo.forget_unused();
        }
        memo.forget_unused();
        assert_eq!(*memo.answer(question(), |_| 7), 7);
    }
}
