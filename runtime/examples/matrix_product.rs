//! A tiled matrix product: a chain of tasks for each tile of the result, on any mix of devices.
//!
//! `cargo run --release --example matrix_product -- [DEVICES] [TILES_A_SIDE]`, as in `cpu:4,cuda:0 8`.

use std::time::Instant;

use hetra::devices::{Grid, Program, Queue, args};
use hetra::{BoxError, Buffer, Handle, Linear, OnDevice, Operation, Report, Runtime};

/// A tile's side, which the kernel needs to be a multiple of 64.
const SIDE: usize = 256;

/// `SIDE` rows of `SIDE` values.
type Tile = Buffer<f32>;

/// A block of 16 x 16 threads computes 64 x 64 values, from slices that it keeps in shared memory.
static KERNEL: Program = Program::new(
    "multiply_add",
    &["
    KERNEL void multiply_add(GLOBAL const f32* a, GLOBAL const f32* b, GLOBAL const f32* c,
                             GLOBAL f32* out, u32 side) {
        SHARED f32 left[64][17];
        SHARED f32 right[16][64];
        u32 x = thread_x(), y = thread_y(), row = block_y() * 64, column = block_x() * 64;
        f32 sums[4][4];
        UNROLL for (u32 i = 0; i < 16; i++)
            sums[i / 4][i % 4] = c[(row + y + i / 4 * 16) * side + column + x + i % 4 * 16];
        for (u32 start = 0; start < side; start += 16) {
            UNROLL for (u32 i = 0; i < 64; i += 16) {
                left[y + i][x] = a[(row + y + i) * side + start + x];
                right[y][x + i] = b[(start + y) * side + column + x + i];
            }
            sync_block();
            for (u32 k = 0; k < 16; k++) {
                UNROLL for (u32 i = 0; i < 16; i++)
                    sums[i / 4][i % 4] += left[y + i / 4 * 16][k] * right[k][x + i % 4 * 16];
            }
            sync_block();
        }
        UNROLL for (u32 i = 0; i < 16; i++)
            out[(row + y + i / 4 * 16) * side + column + x + i % 4 * 16] = sums[i / 4][i % 4];
    }"],
);

/// `a * b + c`. Both forms add in the same order, so they give the same bits.
fn multiply_add() -> Operation<(Tile, Tile, Tile), Tile> {
    let on_cpu = |a: &Tile, b: &Tile, c: &Tile| {
        let mut out = c.clone();
        for (sums, factors) in out.chunks_mut(SIDE).zip(a.chunks(SIDE)) {
            for (factor, row) in factors.iter().zip(b.chunks(SIDE)) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
            }
        }
        out
    };
    let on_device =
        |queue: &mut Queue, a: &OnDevice<Tile>, b: &OnDevice<Tile>, c: &OnDevice<Tile>| {
            assert_eq!([a.header, b.header, c.header], [SIDE * SIDE; 3]);
            let buffer = queue.alloc(c.buffer.len())?;
            let arguments = args![&a.buffer, &b.buffer, &c.buffer, &buffer, SIDE as u32];
            let grid = Grid::blocks_2d([SIDE / 64; 2], [16, 16]);
            // SAFETY: each buffer holds a whole tile, which the grid covers exactly.
            unsafe { queue.launch(&KERNEL, "multiply_add", grid, arguments)? };
            Ok(OnDevice { header: c.header, buffer })
        };
    Operation::new("multiply_add", on_cpu)
        .on_device(on_device)
        .cpu_time(Linear::per_unit(0.15 * SIDE as f64))
        .output_bytes(Linear::per_unit(4.0))
}

/// Small whole numbers, whose sums are exact.
fn element(seed: usize, row: usize, column: usize) -> f32 {
    ((row * 31 + column * 17 + row * column + seed) % 13) as f32 - 6.0
}

fn matrix(runtime: &Runtime, tiles: usize, seed: usize) -> Vec<Vec<Handle<Tile>>> {
    let tile = |i, j| {
        let at = |index| element(seed, i * SIDE + index / SIDE, j * SIDE + index % SIDE);
        runtime.value((0..SIDE * SIDE).map(at).collect())
    };
    (0..tiles).map(|i| (0..tiles).map(|j| tile(i, j)).collect()).collect()
}

/// Multiplies two matrices, and checks a value in each row of each tile of the result.
fn multiply(runtime: &Runtime, tiles: usize) -> Result<Report, BoxError> {
    let (a, b) = (matrix(runtime, tiles, 1), matrix(runtime, tiles, 2));
    let (zero, multiply_add) = (runtime.value(Tile::zeroed(SIDE * SIDE)), multiply_add());

    let start = Instant::now();
    let mut product = Vec::new();
    for (i, j) in (0..tiles * tiles).map(|tile| (tile / tiles, tile % tiles)) {
        let add = |sum, k: usize| runtime.submit(&multiply_add, (&a[i][k], &b[k][j], &sum));
        product.push((i, j, (0..tiles).fold(zero.clone(), add)));
    }
    product.iter().try_for_each(|(.., tile)| tile.wait().map(drop))?;
    let (side, seconds) = (tiles * SIDE, start.elapsed().as_secs_f64());
    let gigaflops = 2e-9 * (side as f64).powi(3) / seconds;
    println!("{side} x {side} in {seconds:.3} s, {gigaflops:.1} GFLOP/s");

    for (i, j, tile) in product {
        let tile = tile.wait()?;
        for (y, x) in (0..SIDE).map(|y| (y, y * 7 % SIDE)) {
            let term = |k| element(1, i * SIDE + y, k) * element(2, k, j * SIDE + x);
            assert_eq!(tile[y * SIDE + x], (0..side).map(term).sum::<f32>());
        }
    }
    Ok(runtime.take_report())
}

fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let runtime = match arguments.next() {
        Some(devices) => Runtime::builder().devices(devices.parse()?).build()?,
        None => Runtime::builder().build()?,
    };
    let tiles = arguments.next().map_or(Ok(8), |tiles| tiles.parse())?;
    print!("{}", multiply(&runtime, tiles)?);
    Ok(())
}

#[test]
fn the_product_is_right_on_each_device() -> Result<(), BoxError> {
    for (devices, name) in [("cpu:2", "cpu"), ("opencl:0", "opencl:0")] {
        let report = multiply(&Runtime::builder().devices(devices.parse()?).build()?, 2)?;
        assert_eq!((&*report.usage[0].device, report.usage[0].tasks), (name, 8));
    }
    Ok(())
}
