//! The matrix on the device, an input, and the CPU's answer.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::cuda::{CudaResult, DeviceMemory, Gpu, Stream};
use crate::model::Size;

/// The matrix is uploaded in pieces of this many numbers, so that the host never holds all of it.
const PIECE: usize = 1 << 20;

/// Numbers are kept as the bits of an `f32`.
pub struct Problem {
    pub size: Size,
    pub matrix: DeviceMemory,
    pub x: Vec<AtomicU32>,
    y: Vec<f32>,
}

impl Problem {
    pub fn new(gpu: Gpu, stream: &Stream, size: Size) -> CudaResult<Self> {
        let (rows, columns) = (size.rows as usize, size.columns as usize);
        let matrix = DeviceMemory::new(gpu, rows * columns * size_of::<f32>())?;
        let mut random = fastrand::Rng::with_seed(1);
        // Small whole numbers of both signs keep every partial sum exact in an f32, in any order.
        // So the check needs no tolerance. None is zero, which would hide a skipped term.
        let mut number = || [-2_i8, -1, 1, 2][random.usize(..4)];
        let x: Vec<i8> = (0..columns).map(|_| number()).collect();

        let mut piece = Vec::with_capacity(PIECE.min(rows * columns));
        let mut address = matrix.address;
        let mut y = Vec::with_capacity(rows);
        for row in 0..rows {
            let mut sum = 0_i64;
            for (column, &factor) in x.iter().enumerate() {
                let entry = number();
                sum += i64::from(entry * factor);
                piece.push(word(entry.into()));
                if piece.len() == PIECE || (row + 1, column + 1) == (rows, columns) {
                    stream.copy_in(address, &piece)?;
                    stream.synchronize()?;
                    address = address.offset(size_of_val(piece.as_slice()));
                    piece.clear();
                }
            }
            y.push(sum as f32);
        }
        Ok(Self { size, matrix, x: x.into_iter().map(|entry| word(entry.into())).collect(), y })
    }

    /// An output full of NaNs, which no correct launch would write.
    pub fn poison(&self) -> Vec<AtomicU32> {
        self.y.iter().map(|_| word(f32::NAN)).collect()
    }

    /// Describes the first row of `y` that differs from the CPU's answer.
    pub fn mistake_in(&self, y: &[AtomicU32]) -> Option<String> {
        let results = y.iter().map(|bits| f32::from_bits(bits.load(Relaxed)));
        let (row, (got, right)) = results.zip(&self.y).enumerate().find(|(_, (a, b))| a != *b)?;
        Some(format!("row {row} is {got} and should be {right}"))
    }
}

fn word(number: f32) -> AtomicU32 {
    AtomicU32::new(number.to_bits())
}
