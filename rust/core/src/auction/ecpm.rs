//! Bids on impressions, clicks and conversions, brought to one scale.

use super::MILLE;
use crate::columns::{Column, Domain, Operand, Operands, Output, row_count};
use crate::keys::{Key, Keys, Role, Segments};
use crate::{Error, Result};

/// What a bid can pay for. A kind's position is the number of rates that it is multiplied by.
const PRICINGS: [&str; 3] = ["cpm", "cpc", "cpa"];

/// Bids, and the rates that they depend on.
pub struct Bids<'a> {
    /// For a thousand impressions, for a click or for a conversion.
    pub bid: Operand<'a>,
    /// The chance of a click.
    pub pctr: Option<Operand<'a>>,
    /// The chance that a click converts.
    pub pcvr: Option<Operand<'a>>,
    /// "cpm", "cpc" or "cpa", in either case. By default, whichever uses the rates that are given.
    pub pricing: Option<Keys<'a>>,
    /// A multiplier on the result, such as a user's lifetime value against the usual.
    pub value: Option<Operand<'a>>,
}

impl<'a> Bids<'a> {
    /// The numbers that are given.
    pub fn operands(&self) -> impl Iterator<Item = &Operand<'a>> {
        [Some(&self.bid), self.pctr.as_ref(), self.pcvr.as_ref(), self.value.as_ref()]
            .into_iter()
            .flatten()
    }

    /// The number of rows; `None` if every input is one value.
    pub fn row_count(&self) -> Result<Option<usize>> {
        Ok(row_count(self.operands())?.or(self.pricing.as_ref().and_then(Keys::rows)))
    }
}

/// Writes what each bid is expected to pay for a thousand impressions.
pub fn ecpm(bids: &Bids, output: Output) -> Result<()> {
    let given = match (&bids.pctr, &bids.pcvr) {
        (None, Some(_)) => {
            return Err(Error::Invalid("pcvr needs pctr, since only a click converts".into()));
        }
        (pctr, pcvr) => u8::from(pctr.is_some()) + u8::from(pcvr.is_some()),
    };
    let kinds =
        bids.pricing.as_ref().map_or(Ok(Vec::new()), |pricing| read_pricing(pricing, given))?;
    let (one, only_kind) =
        (Operand::constant("", &1.0), f64::from(kinds.first().copied().unwrap_or(given)));
    let kind: Operand = match &bids.pricing {
        Some(pricing) if pricing.rows().is_some() => {
            Column::new(pricing.argument, &kinds[..]).into()
        }
        _ => Operand::constant("", &only_kind),
    };
    let [pctr, pcvr, value] =
        [&bids.pctr, &bids.pcvr, &bids.value].map(|operand| operand.as_ref().unwrap_or(&one));
    let [pctr, pcvr] = [(pctr, 1), (pcvr, 2)].map(|(rate, least)| match kind.column() {
        Some(_) => rate.needed_from(&kinds, least),
        None => rate.clone(),
    });
    Operands([
        (&bids.bid, Domain::Money),
        (&pctr, Domain::Probability),
        (&pcvr, Domain::Probability),
        (value, Domain::Money),
        (&kind, Domain::Count),
    ])
    .map(output, |[bid, pctr, pcvr, value, kind]| {
        let (clicks, conversions) =
            (if kind > 0.0 { MILLE * pctr } else { 1.0 }, if kind > 1.0 { pcvr } else { 1.0 });
        clicks * conversions * bid * value
    })
}

/// Each row's position in [`PRICINGS`], which may be at most `given`.
fn read_pricing(pricing: &Keys, given: u8) -> Result<Vec<u8>> {
    let (columns, mut kinds) =
        (std::slice::from_ref(pricing), vec![0; pricing.rows().unwrap_or(1)]);
    let empty = Segments::for_columns(columns, &Column::new("", &kinds[..]))?;
    let (catalogue, numbers) = empty.number_rows(Role::Groups, columns, kinds.len())?;
    let kind_of = |number: u32| {
        let text = match catalogue.key(number, 0) {
            Key::Text(text) => String::from_utf8_lossy(text).into_owned(),
            Key::Integer(value) => value.to_string(),
            Key::Missing => "missing".into(),
        };
        let rule = match PRICINGS.iter().position(|name| name.eq_ignore_ascii_case(text.trim())) {
            Some(kind) if kind <= given.into() => return Ok(kind as u8),
            Some(1) => "that needs pctr",
            Some(_) => "that needs pctr and pcvr",
            None => "it must be \"cpm\", \"cpc\" or \"cpa\"",
        };
        let row = numbers.iter().position(|&own| own == number).unwrap_or(0);
        Err(Error::bad_value(pricing.argument, row, format_args!("{text:.80}"), rule))
    };
    let known: Vec<u8> = (1..=catalogue.tuples.len() as u32).map(kind_of).collect::<Result<_>>()?;
    kinds.iter_mut().zip(&numbers).for_each(|(kind, &number)| *kind = known[number as usize - 1]);
    Ok(kinds)
}
