//! What a SQLite export says about its processes, its GPUs and its start.

use rustc_hash::FxHashMap;

use super::database::Database;
use crate::model::Failure;
use crate::model::trace::{Gpu, Trace};

pub fn read(database: &mut Database, trace: &mut Trace) -> Result<(), Failure> {
    database.scan("PROCESSES", &["pid?", "name?"], |row| {
        trace.processes.extend(row.text(1).map(|name| (row.id(0), name)));
    })?;
    database.scan("TARGET_INFO_SESSION_START_TIME", &["utcEpochNs?"], |row| {
        trace.zero_unix_ns = row.integer(0);
    })?;
    let mut by_id = FxHashMap::default();
    let columns =
        ["id?", "cuDevice?", "name?", "smCount?", "computeMajor?", "computeMinor?", "isDiscrete?"];
    database.scan("TARGET_INFO_GPU", &columns, |row| {
        let version = row.integer(4).zip(row.integer(5));
        let gpu = Gpu {
            name: row.text(2),
            multiprocessors: Some(row.id(3)).filter(|&count| count > 0),
            compute_capability: version.map(|(major, minor)| format!("{major}.{minor}")),
            integrated: row.integer(6).map(|discrete| discrete == 0),
        };
        by_id.insert(row.id(0), gpu.clone());
        trace.gpus.insert((None, row.integer(1).map_or(row.id(0), |id| id as u32)), gpu);
    })?;
    // Under CUDA_VISIBLE_DEVICES, each process numbers the GPUs its own way.
    database.scan("TARGET_INFO_CUDA_DEVICE", &["gpuId?", "cudaId?", "pid?"], |row| {
        if let Some(gpu) = by_id.get(&row.id(0)) {
            trace.gpus.insert((Some(row.id(2)), row.id(1)), gpu.clone());
        }
    })
}
