//! Intervention harvesting over all pairs of positions (Agarwal et al. 2019).
//!
//! For a pair, the click rates of the items shown at both are added up at each. Both sums then hold
//! the same relevance, so the pair is one stratum of the position-based model.

use super::Estimates;
use super::counts::{Cell, Counts, Strata, Survey};
use super::likelihood::Fit;
use crate::{Result, threads};

pub(super) fn estimates(items: &Strata, survey: &Survey) -> Result<Estimates> {
    let width = survey.positions.len();
    let for_each_clicked = |visit: &mut dyn FnMut(&Cell, &[Cell])| {
        for cells in items.iter().filter(|cells| cells.len() > 1) {
            for (i, cell) in cells.iter().filter(|cell| cell.counts.clicks > 0.0).enumerate() {
                // A visit can take the square of the item's positions.
                if i % 64 == 0 {
                    threads::checkpoint()?;
                }
                visit(cell, cells);
            }
        }
        Ok(())
    };
    let mut rates = vec![0.0; width * width];
    for_each_clicked(&mut |cell, cells| {
        let (row, rate) =
            (&mut rates[cell.position * width..], cell.counts.clicks / cell.counts.rows);
        cells.iter().for_each(|other| row[other.position] += rate);
    })?;
    let mut pairs = Strata::default();
    let cell = |position: usize, other: usize| Cell {
        position,
        counts: Counts { rows: 1.0, clicks: rates[position * width + other] },
    };
    for (a, b) in (0..width).flat_map(|a| (0..a).map(move |b| (a, b))) {
        if rates[a * width + b] + rates[b * width + a] > 0.0 {
            pairs.push([cell(a, b), cell(b, a)].into_iter());
        }
    }
    let fit = Fit::new(&pairs, survey)?;

    // A click counts in many pairs, so the variance comes from how far each click moves the fit.
    let mut places = vec![None; width];
    fit.linked[1..].iter().enumerate().for_each(|(i, &position)| places[position] = Some(i));
    let (count, exposures) = (fit.covariance.len(), &fit.exposures);
    let (mut products, mut pulls) = (vec![vec![0.0; count]; count], Vec::new());
    for_each_clicked(&mut |cell, cells| {
        let own = exposures[cell.position];
        if own == 0.0 {
            return;
        }
        let others = cells.iter().filter(|other| other.position != cell.position);
        let share = |other: &Cell| exposures[other.position] / (own + exposures[other.position]);
        pulls.clear();
        pulls.extend(
            others.clone().filter_map(|other| Some((places[other.position]?, -share(other)))),
        );
        pulls.extend(places[cell.position].map(|place| (place, others.map(share).sum())));
        let variance =
            survey.click_unit / cell.counts.rows * (cell.counts.clicks / cell.counts.rows);
        for &(a, first) in &pulls {
            pulls.iter().for_each(|&(b, second)| products[a][b] += variance * first * second);
        }
    })?;
    Ok(fit.with_variances(|i| {
        let row = &fit.covariance[i];
        products.iter().zip(row).map(|(products, own)| own * crate::simd::dot(products, row)).sum()
    }))
}
