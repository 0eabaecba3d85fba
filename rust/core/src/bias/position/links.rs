//! Which positions a log can compare.

use super::counts::{Strata, Survey, clicks};

/// The positions that can be compared with the top one: those that it reaches, and that reach it,
/// where a position reaches all at which one of its clicked strata was shown. For any other, the
/// likelihood has no greatest value, or the same for every θ.
pub(super) fn linked(strata: &Strata, survey: &Survey) -> Vec<usize> {
    let (width, top) = (survey.positions.len(), survey.top());
    let occupied = survey.positions.iter().filter(|counts| counts.rows > 0.0).count();
    let words = width.div_ceil(64);
    let (mut reach, mut shown) = (vec![0u64; width * words], vec![0u64; words]);
    let telling = strata.iter().filter(|cells| cells.len() > 1 && clicks(cells) > 0.0);
    for (i, cells) in telling.enumerate() {
        shown.fill(0);
        cells.iter().for_each(|cell| shown[cell.position / 64] |= 1 << (cell.position % 64));
        for cell in cells.iter().filter(|cell| cell.counts.clicks > 0.0) {
            reach[cell.position * words..]
                .iter_mut()
                .zip(&shown)
                .for_each(|(own, more)| *own |= more);
        }
        // In most logs, a few strata already link every position.
        if i >= 64 && i.is_power_of_two() && mutual(&reach, width, top).len() == occupied {
            break;
        }
    }
    mutual(&reach, width, top)
}

/// The positions that `top` reaches and that reach it, given a line of bits for each position.
fn mutual(reach: &[u64], width: usize, top: usize) -> Vec<usize> {
    let words = width.div_ceil(64);
    let reaches = |from: usize, to: usize| reach[from * words + to / 64] >> (to % 64) & 1 == 1;
    let closure = |is_next: &dyn Fn(usize, usize) -> bool| {
        let (mut is_found, mut open) = (vec![false; width], vec![top]);
        while let Some(position) = open.pop() {
            if !std::mem::replace(&mut is_found[position], true) {
                open.extend((0..width).filter(|&next| !is_found[next] && is_next(position, next)));
            }
        }
        is_found
    };
    let (down, up) = (closure(&reaches), closure(&|to, from| reaches(from, to)));
    (0..width).filter(|&position| down[position] && up[position]).collect()
}
