//! The best step for a chain of terms, each of which splits the groups of the one before.
//!
//! A chain's groups form a tree (all rows, a field's keys, a cross's combinations), and a quadratic
//! on a tree is solved exactly by one pass up and one down. Updating one term at a time would
//! crawl, since a key and its combinations can explain the same rows.

use super::likelihood::Quadratic;
use super::matrix::{Matrix, Vector};
use super::term::{Group, Term};
use crate::simd::vectorized;

/// A group during the pass down: how far its total moves, and how uncertain that total is.
#[derive(Clone, Copy, Default)]
struct Posterior {
    step: Vector,
    covariance: Matrix,
}

/// A group's likelihood as its parent sees it, once its own effect has adapted; and the share of
/// its parent's step that it keeps.
#[inline(always)]
fn marginal(own: Quadratic, group: &Group) -> (Quadratic, Matrix) {
    let kept = own.curvature.shrinkage(group.prior());
    let gradient = (own.gradient + group.effect * own.curvature) * kept;
    (Quadratic { gradient, curvature: own.curvature * kept }, kept)
}

/// Moves a group's effect to its best value given its parent, and notes what the data say of it.
/// Returns its total's step.
#[inline(always)]
fn adapt(marginal: Quadratic, group: &mut Group, parent: &Posterior) -> Vector {
    let Quadratic { gradient, curvature } = marginal;
    group.pull = gradient - parent.step * curvature;
    let inherited = (curvature * parent.covariance * curvature).diagonal();
    group.firmness = group.firmness.zip(curvature.diagonal() - inherited, f64::min);
    let best = group.pull.times(group.prior());
    parent.step + best - std::mem::replace(&mut group.effect, best)
}

/// [`adapt`] for a group that has children.
#[inline(always)]
fn adapt_parent(own: Quadratic, group: &mut Group, parent: &Posterior) -> Posterior {
    let ((marginal, kept), prior) = (marginal(own, group), group.prior());
    let own_part = Matrix::of_rows(
        #[inline(always)]
        |i| kept.0[i].times(prior),
    );
    let covariance = kept * parent.covariance * kept.transposed() + own_part;
    Posterior { step: adapt(marginal, group, parent), covariance }
}

/// Room that one chain after another uses.
#[derive(Default)]
pub(super) struct Scratch {
    /// For each level of the chain, by group.
    levels: [Vec<Quadratic>; 3],
    posteriors: [Vec<Posterior>; 2],
    steps: Vec<Vector>,
}

/// Maximises the segments' `quadratics` over `base` and the terms of `chain` together, and moves
/// the quadratics to the new effects.
pub(super) fn solve(
    base: &mut Group,
    terms: &mut [Term],
    chain: &[usize],
    quadratics: &mut [Quadratic],
    scratch: &mut Scratch,
) {
    let Scratch { levels, posteriors: [parents, children], steps } = scratch;
    let parent_of = |terms: &[Term], level: usize, group: usize| {
        let member = terms[chain[level]].member[group] as usize;
        level.checked_sub(1).map_or(0, |up| terms[chain[up]].group_of_segment[member] as usize)
    };
    let leaf_of = |terms: &[Term], segment: usize| {
        chain.last().map_or(0, |&term| terms[term].group_of_segment[segment] as usize)
    };
    for (level, &term) in levels.iter_mut().zip(chain) {
        level.clear();
        level.resize(terms[term].groups.len(), Quadratic::default());
    }
    let (levels, root) = (&mut levels[..chain.len()], &mut [Quadratic::default()][..]);
    vectorized!({
        let leaves = levels.last_mut().map_or(&mut *root, |level| &mut level[..]);
        for (segment, &quadratic) in quadratics.iter().enumerate() {
            leaves[leaf_of(terms, segment)] += quadratic;
        }
        for level in (0..chain.len()).rev() {
            let is_leaf = level + 1 == chain.len();
            let (above, own) = levels.split_at_mut(level);
            let above = above.last_mut().map_or(&mut *root, |level| &mut level[..]);
            for (i, (own, group)) in own[0].iter_mut().zip(&terms[chain[level]].groups).enumerate()
            {
                let (passed_up, _) = marginal(*own, group);
                above[parent_of(terms, level, i)] += passed_up;
                // Nothing below needs a leaf's own quadratic again.
                if is_leaf {
                    *own = passed_up;
                }
            }
        }

        parents.clear();
        parents.push(adapt_parent(root[0], base, &Posterior::default()));
        steps.clear();
        steps.extend(chain.is_empty().then_some(parents[0].step));
        for (level, &term) in chain.iter().enumerate() {
            children.clear();
            for (i, &quadratic) in levels[level].iter().enumerate() {
                let parent = &parents[parent_of(terms, level, i)];
                let group = &mut terms[term].groups[i];
                if level + 1 == chain.len() {
                    steps.push(adapt(quadratic, group, parent));
                } else {
                    children.push(adapt_parent(quadratic, group, parent));
                }
            }
            std::mem::swap(parents, children);
        }
        for (segment, quadratic) in quadratics.iter_mut().enumerate() {
            quadratic.gradient =
                quadratic.gradient - steps[leaf_of(terms, segment)] * quadratic.curvature;
        }
    });
}
