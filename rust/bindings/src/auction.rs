//! `truerate.auction`.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use truerate::Rows;
use truerate::auction::{self, Auction, Awards, Bids, Winnings};

use crate::Any;
use crate::call::run;
use crate::errors::raise;
use crate::input::numpy::Fresh;
use crate::input::{KeyColumn, NumberOrColumn, Numbers, Scalar, Segments};
use crate::output::{by_row, put_array, table};

#[pyfunction]
#[pyo3(signature = (bid, pctr, pcvr, pricing, value, /))]
pub fn ecpm<'py>(
    bid: &Any<'py>,
    pctr: Option<&Any<'py>>,
    pcvr: Option<&Any<'py>>,
    pricing: Option<&Any<'py>>,
    value: Option<&Any<'py>>,
) -> PyResult<Any<'py>> {
    let (py, bid) = (bid.py(), NumberOrColumn::new("bid", bid)?);
    let (pctr, pcvr) =
        (NumberOrColumn::optional("pctr", pctr)?, NumberOrColumn::optional("pcvr", pcvr)?);
    let value = NumberOrColumn::optional("value", value)?;
    let pricing =
        pricing.map(|given| KeyColumn::or_constant("pricing".into(), given)).transpose()?;
    let [pctr, pcvr, value] =
        [&pctr, &pcvr, &value].map(|given| given.as_ref().map(NumberOrColumn::operand));
    let pricing = pricing.as_ref().map(|keys| keys.keys("pricing")).transpose()?;
    let bids = Bids { bid: bid.operand(), pctr, pcvr, pricing, value };
    by_row(py, bids.row_count().map_err(raise)?, bids.operands(), |output| {
        auction::ecpm(&bids, output)
    })
}

#[pyfunction]
#[pyo3(signature = (ecpm, requests, bid, slots, floor, /))]
pub fn run_auction<'py>(
    ecpm: &Any<'py>,
    requests: Option<&Any<'py>>,
    bid: Option<&Any<'py>>,
    slots: &Any<'py>,
    floor: &Any<'py>,
) -> PyResult<Bound<'py, PyDict>> {
    let slots = Scalar::count("slots", slots)?;
    let (py, ecpm) = (ecpm.py(), Numbers::new("ecpm", ecpm)?);
    let (bid, floor) =
        (NumberOrColumn::optional("bid", bid)?, NumberOrColumn::new("floor", floor)?);
    let (bid, requests) = (
        bid.as_ref().map(NumberOrColumn::operand),
        Segments::called("requests", "request", requests)?,
    );
    let auction = Auction {
        ecpm: &ecpm.column(),
        requests: &requests.keys()?,
        bid: bid.as_ref(),
        floor: &floor.operand(),
        slots,
    };
    let rows = auction.ecpm.len();
    let (mut won, mut position) = (Fresh::<bool>::zeros(py, rows), Fresh::<i32>::zeros(py, rows));
    let (mut price, mut charge) =
        (Fresh::<f64>::zeros(py, rows), bid.is_some().then(|| Fresh::<f64>::zeros(py, rows)));
    let awards = Awards {
        won: won.items(),
        position: position.items(),
        price: price.items(),
        charge: charge.as_mut().map(Fresh::items).unwrap_or_default(),
    };
    run(py, rows, || auction.run(awards))?;
    let table = PyDict::new(py);
    put_array(&table, intern!(py, "won"), &won.finish())?;
    put_array(&table, intern!(py, "position"), &position.finish())?;
    put_array(&table, intern!(py, "price"), &price.finish())?;
    charge.map_or(Ok(()), |charge| put_array(&table, intern!(py, "charge"), &charge.finish()))?;
    Ok(table)
}

#[pyfunction]
#[pyo3(signature = (label, price, scores, bid, budget, /))]
pub fn replay<'py>(
    label: &Any<'py>,
    price: &Any<'py>,
    scores: Vec<Any<'py>>,
    bid: &Any<'py>,
    budget: Option<&Any<'py>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (price, bid) = (Numbers::new("price", price)?, NumberOrColumn::new("bid", bid)?);
    let (price, bid, budget) =
        (price.column(), bid.operand(), Scalar::number_or("budget", budget, f64::INFINITY)?);
    let (py, label) = (label.py(), Numbers::new("label", label)?);
    let play = |(position, score)| {
        let (name, score, label) =
            (format!("scores[{position}]"), Numbers::new("scores", score)?, label.column());
        let score = score.column().named(&name);
        run(py, score.len(), || auction::replay(&Rows::new(&label, &score), &price, &bid, budget))
    };
    let winnings = scores.iter().enumerate().map(play).collect::<PyResult<Vec<_>>>()?;
    table(
        py,
        winnings.iter(),
        &[
            ("impressions", |won| won.impressions),
            ("clicks", |won| won.clicks),
            ("expected_clicks", |won| won.expected_clicks),
            ("total_price", |won| won.total_price),
            ("spend", Winnings::spend),
            ("cost_per_click", Winnings::cost_per_click),
            ("profit", Winnings::profit),
        ],
    )
}
