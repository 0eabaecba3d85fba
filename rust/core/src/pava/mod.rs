//! Pool adjacent violators: the least-squares fit that never falls.
//!
//! Plot cumulative weight against cumulative weighted label. The fit is the slope of the greatest
//! convex curve under that path, and its steps are the curve's corners. The path of coarse sums
//! lies on the same points, so its curve is never lower, and a corner can only be where the fine
//! path dips under that. Both kernels here use this to pass over most rows without a data-dependent
//! branch.

mod chunk;
mod ordered;
mod scored;

pub(crate) use chunk::Chunk;
pub use ordered::pava;
pub(crate) use scored::isotonic_pools;

use crate::ranking::Span;

/// Share of the sums involved that is allowed for rounding when a row is ruled out as a corner.
const ROUNDING: f64 = 1e-12;

/// Adjacent rows that share one fitted value.
pub(crate) trait Pool: Copy {
    fn mean(&self) -> f64;

    /// This pool and the one after it as one.
    fn joined(self, later: Self) -> Self;
}

impl Pool for Span {
    #[inline(always)]
    fn mean(&self) -> f64 {
        self.sum / self.weight
    }

    #[inline(always)]
    fn joined(self, later: Self) -> Self {
        Self {
            low: self.low,
            high: later.high,
            weight: self.weight + later.weight,
            sum: self.sum + later.sum,
        }
    }
}

/// Adds `pool` after `pools`, whose means rise strictly, and restores that.
#[inline(always)]
pub(crate) fn push<P: Pool>(pools: &mut Vec<P>, pool: P) {
    push_above(pools, 0, pool);
}

/// [`push`] that leaves the first `kept` pools alone.
#[inline(always)]
pub(crate) fn push_above<P: Pool>(pools: &mut Vec<P>, kept: usize, mut pool: P) {
    while let Some(&last) = pools[kept..].last()
        && last.mean() >= pool.mean()
    {
        pool = last.joined(pool);
        pools.pop();
    }
    pools.push(pool);
}

/// The isotonic fit of pools that are in order.
pub(crate) fn pool_all<P: Pool>(pools: impl IntoIterator<Item = P>) -> Vec<P> {
    let mut pooled = Vec::new();
    pools.into_iter().for_each(|pool| push(&mut pooled, pool));
    pooled
}

/// A pool of rows or cells, known by the position of its first; it ends where the next one starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub start: usize,
    pub weight: f64,
    pub sum: f64,
}

impl Pool for Run {
    #[inline(always)]
    fn mean(&self) -> f64 {
        self.sum / self.weight
    }

    #[inline(always)]
    fn joined(self, later: Self) -> Self {
        Self { start: self.start, weight: self.weight + later.weight, sum: self.sum + later.sum }
    }
}

/// Each run with the positions that it covers, the last one up to `end`.
pub(crate) fn extents(
    runs: &[Run],
    end: usize,
) -> impl Iterator<Item = (&Run, std::ops::Range<usize>)> {
    let ends = runs.iter().skip(1).map(|run| run.start).chain([end]);
    runs.iter().zip(ends).map(|(run, end)| (run, run.start..end))
}
