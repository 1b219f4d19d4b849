//! `gpulat attach`, in a real terminal.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::support::service::Service;
use crate::support::terminal::{self, Terminal};
use crate::support::{failure, fake, gpulat};

fn viewer(folder: &Path, arguments: &[&str]) -> Terminal {
    let mut command = terminal::gpulat(&[&["attach"], arguments].concat());
    command.env("GPULAT_SOCKET_DIR", folder.join("sockets"));
    command.cwd(folder);
    let mut terminal = Terminal::run(command, 120, 40);
    terminal.wait_for("p99.99");
    terminal
}

fn refusal(folder: &Path, arguments: &[&str]) -> String {
    failure(gpulat(&["attach"]).args(arguments).env("GPULAT_SOCKET_DIR", folder.join("sockets")), 2)
}

fn measuring(folder: &Path) -> (Service, PathBuf) {
    let mut service = Service::demo(folder, "");
    service.await_log("SIMULATED");
    let socket = folder.join(format!("sockets/{}.sock", service.pid()));
    (service, socket)
}

#[test]
fn a_viewer_looks_saves_and_leaves_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (mut service, socket) = measuring(folder.path());
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&socket), mode(socket.parent().unwrap())), (0o600, 0o700));
    let mut stalled = UnixStream::connect(&socket).unwrap();
    stalled.write_all(b"\"Stop\"\n").unwrap();

    let mut terminal = viewer(folder.path(), &[]);
    assert!(terminal.wait_for("caused by detector").contains("SIMULATED"));
    terminal.press("mhp");
    terminal.wait_for("Saved");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
    assert!(terminal.text().contains("goes on measuring"), "{}", terminal.text());

    let report = service.terminate();
    let [segment] = &report["segments"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(
        (&segment["measured_ns"], &segment["dropped"]),
        (&segment["duration_ns"], &0.into())
    );
    assert!(!socket.exists());
}

#[test]
fn a_viewer_tells_an_end_from_a_lost_connection() {
    for (signal, shown, status) in [(Signal::TERM, "ENDED", 0), (Signal::KILL, "is lost", 2)] {
        let folder = tempfile::tempdir().unwrap();
        let (service, _) = measuring(folder.path());
        let mut terminal = viewer(folder.path(), &[&service.pid().to_string()]);
        fake::send(service.pid(), signal);
        terminal.wait_for(shown);
        terminal.press("q");
        assert_eq!(terminal.finish(), status);
        assert!(!terminal.text().contains("goes on measuring"));
    }
}

#[test]
fn none_several_and_a_stale_socket_each_get_their_message() {
    let folder = tempfile::tempdir().unwrap();
    assert!(refusal(folder.path(), &[]).contains("no `gpulat run`"));
    let ((first, socket), (second, _)) = (measuring(folder.path()), measuring(folder.path()));
    let (list, pid) = (refusal(folder.path(), &[]), first.pid().to_string());
    assert!(list.contains(&format!("{pid}  run --demo")), "{list}");
    assert!(list.contains(&format!("{}  run --demo", second.pid())), "{list}");
    drop(first);
    assert!(refusal(folder.path(), &[&pid]).contains("stale socket"));
    assert!(!socket.exists());
}

#[test]
fn another_version_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sockets")).unwrap();
    let listener = UnixListener::bind(folder.path().join("sockets/77.sock")).unwrap();
    let greet = move || listener.accept().unwrap().0.write_all(b"{\"version\":\"9.1.0\"}\n");
    std::thread::spawn(greet);
    assert!(refusal(folder.path(), &[]).contains("process 77 is gpulat 9.1.0"));
}

#[test]
fn a_socket_that_was_cleaned_away_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let (_service, socket) = measuring(folder.path());
    fs::remove_dir_all(folder.path().join("sockets")).unwrap();
    fake::until("the socket", || UnixStream::connect(&socket).ok());
}
