//! Intervention harvesting over all pairs of positions (Agarwal et al. 2019).
//!
//! For a pair, the click rates of the items shown at both are added up at each. Both sums then hold
//! the same relevance, so the pair is one stratum of the position-based model.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::Estimates;
use super::counts::{Cell, Counts, Strata, Survey, clicks};
use super::likelihood::Fit;
use crate::{Result, threads};

pub(super) fn estimates(items: &Strata, survey: &Survey) -> Result<Estimates> {
    let width = survey.positions.len();
    let mut rates = vec![0.0; width * width];
    for (i, cells) in items.iter().filter(|cells| cells.len() > 1).enumerate() {
        if i % 256 == 0 {
            threads::checkpoint()?;
        }
        for cell in cells.iter().filter(|cell| cell.counts.clicks > 0.0) {
            let (row, rate) =
                (&mut rates[cell.position * width..], cell.counts.clicks / cell.counts.rows);
            cells.iter().for_each(|other| row[other.position] += rate);
        }
    }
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
    // Items that were shown at the same positions pull alike, so their variances are added first.
    let mut variances: HashMap<Vec<usize>, Vec<f64>, FixedState> = HashMap::default();
    let mut shown = Vec::new();
    for cells in items.iter().filter(|cells| cells.len() > 1 && clicks(cells) > 0.0) {
        shown.clear();
        shown.extend(cells.iter().map(|cell| cell.position));
        if !variances.contains_key(&shown) {
            threads::checkpoint()?;
            variances.insert(shown.clone(), vec![0.0; shown.len()]);
        }
        for (variance, Cell { counts, .. }) in
            variances.get_mut(&shown).into_iter().flatten().zip(cells)
        {
            *variance += survey.click_unit / counts.rows * (counts.clicks / counts.rows);
        }
    }
    let (mut products, mut pulls) = (vec![vec![0.0; count]; count], Vec::new());
    for (shown, variances) in &variances {
        threads::checkpoint()?;
        for (&position, &variance) in shown.iter().zip(variances) {
            let own = exposures[position];
            if own == 0.0 || variance == 0.0 {
                continue;
            }
            // This takes the square of the positions, which may be a thousand.
            if shown.len() > 100 {
                threads::checkpoint()?;
            }
            let others = shown.iter().copied().filter(|&other| other != position);
            let share = |other: usize| exposures[other] / (own + exposures[other]);
            pulls.clear();
            pulls.extend(others.clone().filter_map(|other| Some((places[other]?, -share(other)))));
            pulls.extend(places[position].map(|place| (place, others.map(share).sum())));
            for &(a, first) in &pulls {
                let (row, first) = (&mut products[a][..], variance * first);
                pulls.iter().for_each(|&(b, second)| row[b] += first * second);
            }
        }
    }
    Ok(fit.with_variances(|i| {
        let row = &fit.covariance[i];
        products.iter().zip(row).map(|(products, own)| own * crate::simd::dot(products, row)).sum()
    }))
}
