//! `divvy backup`

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use rustix::process::Signal;

use super::*;

fn start_backup(data_dir: &Path, to: &Path) -> Daemon {
    Daemon::run_with("backup --data-dir", "", |command| _ = command.args([data_dir, to]))
}

fn names(folder: &Path) -> Vec<String> {
    sorted(fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()))
}

#[test]
fn a_backup_under_load_holds_all_that_was_acknowledged_before_it() {
    // So small that segments are sealed and compacted all the time.
    let broker = Broker::with(&format!("storage.max_size = '8MB'\n{KEEP_JOBS}"));
    broker.subscriber_as(&Connect::persistent("offline"), "kept", 1).disconnect();
    let (acknowledged, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let folder = tempfile::tempdir().unwrap();
    let backups = thread::scope(|scope| {
        let mut publisher = broker.client();
        let (acknowledged, is_done) = (&acknowledged, &is_done);
        scope.spawn(move || {
            for number in (0..5000).take_while(|_| !is_done.load(SeqCst)) {
                publisher.publish(Message::new("garbage", vec![0; 50_000]).retained());
                publisher.publish(Message::new("jobs/a", number.to_string()));
                acknowledged.store(number + 1, SeqCst);
            }
        });
        let backups = [30, 60, 90].map(|count| {
            let before =
                eventually("load", || Some(acknowledged.load(SeqCst)).filter(|&it| it > count));
            let to = folder.path().join(format!("nested/{count}"));
            let mut command = start_backup(&broker.data_dir(), &to);
            assert!(command.wait().success());
            assert!(command.log().ends_with(": 100%"));
            (to, before)
        });
        is_done.store(true, SeqCst);
        backups
    });

    for (to, before) in backups {
        for path in names(&to).iter().map(|name| to.join(name)).chain([to.clone()]) {
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
        }
        let restored = Daemon::serve(&format!("data_dir = {to:?}\n{KEEP_JOBS}"));
        let session = Client::connect(restored.address(), &Connect::persistent("offline"));
        assert!(session.unwrap().session_present);
        let mut worker = restored.client("worker");
        worker.subscribe(JOBS, 1);
        assert!((0..before).all(|number| worker.take().text() == number.to_string()));
        assert_eq!(Api::at(&to).token, Api::of(&broker).token);
        assert!(!restored.log().contains("WARN") && !restored.log().contains("ERROR"));
    }
}

#[test]
fn a_backup_fills_an_empty_folder_with_the_bridges_too_and_overwrites_nothing() {
    let hub = Broker::start();
    let bridge = format!("name = 'hub'\nurl = '{}'\nout = [{{ filter = 't' }}]", hub.address());
    let edge = Broker::with(&format!("[[bridge]]\n{bridge}"));
    let memo = edge.server().broker().memos.get("hub").unwrap();
    let to = tempfile::tempdir().unwrap();
    assert!(start_backup(&edge.data_dir(), to.path()).wait().success());
    let holds_memo = |file: fs::DirEntry| {
        fs::read(file.path()).unwrap().windows(25).any(|bytes| memo.starts_with(bytes))
    };
    assert!(fs::read_dir(to.path()).unwrap().flatten().any(holds_memo));

    let before = names(to.path());
    let mut again = start_backup(&edge.data_dir(), to.path());
    assert_eq!(again.wait().code(), Some(1));
    assert!(again.log().contains("it is not empty"));
    assert_eq!(names(to.path()), before);
}

#[test]
fn a_backup_that_is_not_read_stops_no_traffic_and_keeps_out_only_another_backup() {
    let broker = Broker::with(KEEP_JOBS);
    // More than the sockets' buffers take.
    broker.publish_all(vec![Message::new("jobs/a", vec![0; 1 << 20]); 24]);
    let mut unread = dial(broker.server().admin_address().unwrap());
    let token = Api::of(&broker).bearer();
    write!(unread, "GET /api/v1/backup HTTP/1.1\r\nauthorization: {token}\r\n\r\n").unwrap();
    unread.peek(&mut [0]).unwrap();

    broker.publish_all(numbered("jobs/a", 100));
    let to = tempfile::tempdir().unwrap();
    let mut second = start_backup(&broker.data_dir(), to.path());
    assert_eq!(second.wait().code(), Some(1));
    assert!(second.log().contains("another backup is under way"));
    drop(unread);
    assert!(start_backup(&broker.data_dir(), to.path()).wait().success());
}

#[test]
fn a_backup_that_is_cut_off_or_interrupted_leaves_nothing() {
    // A stand-in for a broker, which sends the start of a backup and no more.
    let (data_dir, socket) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", socket.local_addr().unwrap());
    let notice = File::create(data_dir.path().join("admin.json")).unwrap();
    serde_json::to_writer(&notice, &Contact::Listening { url: url.clone(), local_url: url })
        .unwrap();
    notice.lock().unwrap();
    fs::write(data_dir.path().join("admin.token"), "0123456789abcdef").unwrap();

    for (signal, cause) in [(None, "broke off"), (Some(Signal::INT), "interrupted")] {
        let parent = tempfile::tempdir().unwrap();
        let mut command = start_backup(data_dir.path(), &parent.path().join("copy"));
        let (mut stream, _) = socket.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        let manifest = r#"{"files":[{"name":"a","size":1},{"name":"b","size":900}]}"#;
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n{manifest}\nab").unwrap();
        let begun = parent.path().join(".copy.unfinished/b");
        eventually("the second file", || begun.exists().then_some(()));
        match signal {
            Some(signal) => command.signal(signal),
            None => drop(stream),
        }
        assert_eq!(command.wait().code(), Some(1));
        assert!(command.log().contains(cause));
        assert_eq!(names(parent.path()), [""; 0]);
    }
}
