//! Writes a [`Program`] in each format, and analyzes it.

use std::collections::BTreeMap;
use std::io::Write;

use rusqlite::{Connection, params};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::program::{Call, Program};
use super::{analyze, only, segments};

const SCHEMA: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE NVTX_EVENTS (start, end, globalTid, textId);
    CREATE TABLE PROCESSES (pid, name);
    CREATE TABLE TARGET_INFO_GPU (id, name, smCount);
    INSERT INTO TARGET_INFO_GPU VALUES (0, 'Made-up GPU', 16);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
        (start, end, globalPid, correlationId, deviceId, streamId, demangledName, gridX, gridY, gridZ);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, correlationId, deviceId, streamId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, globalPid, streamId, syncType);";

/// Nsight Systems keeps the number of the machine above the process id.
fn global(pid: i64, tid: i64) -> i64 {
    1 << 48 | pid << 24 | tid
}

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

impl Program {
    /// The one segment of its SQLite export.
    pub fn segment(&self) -> Value {
        only(segments(&mut analyze(self.sqlite().path())))
    }

    pub fn sqlite(&self) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        let database = Connection::open(file.path()).unwrap();
        database.execute_batch(&format!("PRAGMA synchronous = OFF; BEGIN; {SCHEMA}")).unwrap();
        let insert = |table: &str, row: &[i64]| {
            let row: Vec<_> = row.iter().map(i64::to_string).collect();
            database
                .execute(&format!("INSERT INTO {table} VALUES ({})", row.join(",")), [])
                .unwrap();
        };
        let mut strings = BTreeMap::new();
        let mut id = |text: &str| {
            let next = strings.len() as i64;
            *strings.entry(text.to_owned()).or_insert(next)
        };
        let calls = self.calls.iter().map(|call| (call, "CUPTI_ACTIVITY_KIND_RUNTIME", "_v7000"));
        for (call, table, version) in
            calls.chain(self.others.iter().map(|(call, table)| (call, *table, "")))
        {
            let columns = "(start, end, globalTid, correlationId, nameId)";
            database.execute(&format!("CREATE TABLE IF NOT EXISTS {table} {columns}"), []).unwrap();
            let name = id(&format!("{}{version}", call.name));
            insert(
                table,
                &[call.start, call.end, global(call.pid, call.tid), call.correlation, name],
            );
        }
        for work in &self.work {
            let row = [
                work.start,
                work.end,
                global(work.pid, 0),
                work.correlation,
                work.device,
                work.stream,
            ];
            match &work.kernel {
                Some(name) => insert(
                    "CUPTI_ACTIVITY_KIND_KERNEL",
                    &[&row[..], &[id(name), work.blocks, 1, 1]].concat(),
                ),
                None => insert("CUPTI_ACTIVITY_KIND_MEMCPY", &row),
            }
        }
        for (call, stream) in &self.waits {
            insert(
                "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                &[call.start, call.end, global(call.pid, 0), *stream, 2],
            );
        }
        for (range, name) in &self.ranges {
            insert(
                "NVTX_EVENTS",
                &[range.start, range.end, global(range.pid, range.tid), id(name)],
            );
        }
        for (text, id) in strings {
            database.execute("INSERT INTO StringIds VALUES (?, ?)", params![id, text]).unwrap();
        }
        database
            .execute_batch("INSERT INTO PROCESSES VALUES (40, 'planner'), (50, 'camera'); COMMIT")
            .unwrap();
        file
    }

    /// Newest first, since real ones are not sorted, and with the times counted from 1970.
    pub fn pytorch(&self) -> String {
        let micros = |nanos: i64| format!("{}.{:03}", nanos / 1_000, nanos % 1_000);
        let event = |category: &str, name: &str, row: [i64; 2], span: [i64; 2], args: Value| {
            let (ts, dur) =
                (micros(1_700_000_000_000_000_000 + span[0]), micros(span[1] - span[0]));
            let (name, [pid, tid]) = (json!(name), row);
            format!(
                r#"{{"ph":"X","cat":"{category}","name":{name},"pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur},"args":{args}}}"#
            )
        };
        let host = |category, name, call: &Call, args| {
            event(category, name, [call.pid, call.tid], [call.start, call.end], args)
        };
        let calls = self.calls.iter().map(|call| {
            host("cuda_runtime", call.name, call, json!({"correlation": call.correlation}))
        });
        let waits = self.waits.iter().map(|(call, stream)| {
            host("cuda_sync", "Stream Wait Event", call, json!({"stream": stream}))
        });
        let work = self.work.iter().map(|work| {
            let (category, name) = work.kernel.as_deref().map_or(("gpu_memcpy", "Memcpy"), |name| ("kernel", name));
            let args = json!({"device": work.device, "stream": work.stream, "correlation": work.correlation, "grid": [work.blocks, 1, 1]});
            event(category, name, [work.device, work.stream], [work.start, work.end], args)
        });
        let ranges =
            self.ranges.iter().map(|(range, name)| host("user_annotation", name, range, json!({})));
        let events: Vec<_> = calls.chain(waits).chain(ranges).chain(work).rev().collect();
        format!(
            "{{\"traceEvents\": [\n{}\n], \"deviceProperties\": [{{\"id\": 0, \"numSms\": 16}}]}}",
            events.join(",\n")
        )
    }

    pub fn csv(&self) -> String {
        let mut text = "API Start (ns),API Dur (ns),Kernel Start (ns),Kernel Dur (ns),PID,TID,DevId,API Function,GridXYZ,Kernel Name\n".to_owned();
        let calls: BTreeMap<_, _> =
            self.calls.iter().map(|call| ((call.pid, call.correlation), call)).collect();
        for work in &self.work {
            if let (Some(kernel), Some(call)) =
                (&work.kernel, calls.get(&(work.pid, work.correlation)))
            {
                let numbers = [
                    call.start,
                    call.end - call.start,
                    work.start,
                    work.end - work.start,
                    call.pid,
                    call.tid,
                    work.device,
                ];
                let numbers = numbers.map(|number| number.to_string()).join(",");
                text +=
                    &format!("{numbers},{},{:4}    1    1,\"{kernel}\"\n", call.name, work.blocks);
            }
        }
        text
    }

    /// The segments of SQLite, PyTorch and CSV, in that order.
    pub fn in_every_format(&self) -> [Vec<Value>; 3] {
        [self.sqlite(), file(self.pytorch()), file(self.csv())]
            .map(|file| segments(&mut analyze(file.path())))
    }
}
