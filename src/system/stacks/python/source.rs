//! What a Python file's path and text tell: whose code it is, and what a line calls.
//!
//! A function written in C has no Python frame, so only the source says that a thread is in
//! `cv2.imwrite`.

use std::fs;
use std::time::SystemTime;

use super::lines::{GOES_ON, Position};

const LARGEST_SOURCE: u64 = 1 << 20;

pub fn is_own(file: &str) -> bool {
    let installed = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
    // colcon installs the user's own ROS 2 nodes into site-packages, below the workspace.
    let in_a_workspace = file.contains("/install/") && !file.starts_with("/opt/");
    match file.strip_prefix('<') {
        Some(name) => matches!(name, "string>" | "stdin>"),
        None => in_a_workspace || !installed.iter().any(|folder| file.contains(folder)),
    }
}

/// Absent unless the file is as the process read it, which is no later than `unchanged_since`.
pub fn callee(pid: u32, file: &str, at: &Position, unchanged_since: SystemTime) -> Option<String> {
    let base = if file.starts_with('/') { "root" } else { "cwd/" };
    let path = format!("/proc/{pid}/{base}{file}");
    let about = fs::metadata(&path).ok()?;
    if !about.is_file() || about.len() > LARGEST_SOURCE || about.modified().ok()? > unchanged_since
    {
        return None;
    }
    let text = fs::read_to_string(path).ok()?;
    let line = text.lines().nth(at.line as usize - 1)?;
    match at.columns.clone() {
        Some(columns) if columns.end == GOES_ON => open_call(line.get(columns.start..)?),
        Some(columns) => last_call(line.get(columns)?),
        None => only_call(line),
    }
}

/// The name before the brackets that end an expression: `b.c` in `a(1).b.c(d(2))`.
fn last_call(expression: &str) -> Option<String> {
    let code = without_strings(expression);
    let mut depth = 1;
    let opening = code.strip_suffix(')')?.rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    })?;
    name_ending(&code[..opening])
}

/// The call whose arguments go on in the next line: `a.b` in `a.b(c(1),`.
fn open_call(first_line: &str) -> Option<String> {
    let (code, mut open) = (without_strings(first_line), Vec::new());
    for (at, bracket) in code.match_indices(['(', ')']) {
        if bracket == "(" { open.push(at) } else { open.truncate(open.len().checked_sub(1)?) }
    }
    name_ending(&code[..*open.first()?])
}

/// Without columns, a line with several calls does not say which one is under way.
fn only_call(line: &str) -> Option<String> {
    let code = without_strings(line);
    let mut names = code.match_indices('(').filter_map(|(at, _)| name_ending(&code[..at]));
    names.next().filter(|_| names.next().is_none())
}

fn name_ending(code: &str) -> Option<String> {
    let before = code.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_' || it == '.');
    let name = code[before.len()..].trim_start_matches('.');
    name.starts_with(|first: char| !first.is_numeric()).then(|| name.to_owned())
}

/// Also without a comment. No literal of the user's can then pass for a name.
fn without_strings(code: &str) -> String {
    let (mut kept, mut quote, mut escaped) = (String::new(), None, false);
    for character in code.chars() {
        match quote {
            Some(_) if escaped => escaped = false,
            Some(_) if character == '\\' => escaped = true,
            Some(opening) => quote = quote.filter(|_| character != opening),
            None if character == '#' => break,
            None if matches!(character, '"' | '\'') => {
                quote = Some(character);
                kept.push(' ');
            }
            None => kept.push(character),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_named_without_its_arguments() {
        let named = |text| last_call(text).unwrap_or_default();
        assert_eq!(named(r#"cv2.imwrite("/a)\"(.png" % os.getpid(), frame)"#), "cv2.imwrite");
        assert_eq!(named("model(x).cpu()"), "cpu");
        assert_eq!(named("'secret'.join(parts)"), "join");
        assert_eq!([named("a @ b"), named("a * (b + c)"), named("table[key](x)")], ["", "", ""]);
        assert_eq!(only_call("  if (a): time.sleep(1)  # see f()").unwrap(), "time.sleep");
        assert_eq!(open_call("model.generate(ids, mask=ones(ids),").unwrap(), "model.generate");
        assert_eq!(open_call("f(a) +"), None);
        assert_eq!(only_call("sum(range(9))"), None);
    }

    #[test]
    fn libraries_are_told_from_the_users_code() {
        let own = ["detect.py", "/ws/install/nav/lib/python3.10/site-packages/nav/node.py"];
        let libraries = [
            "/usr/lib/python3.12/queue.py",
            "/home/a/venv/lib/python3.8/site-packages/torch/nn/modules/conv.py",
            "/opt/ros/humble/install/lib/python3.8/site-packages/rclpy/executors.py",
            "<frozen importlib._bootstrap>",
        ];
        assert!(own.into_iter().all(is_own) && !libraries.into_iter().any(is_own));
    }
}
