//! Loads a model file and serves it: a request on each line of standard input, a rate on each line
//! of standard output.
//!
//! ```text
//! echo "0.02 news 3" | cargo run -p truerate --example serve -- model.truerate
//! ```
//!
//! A request is a score, then a key for each of the model's fields. The line `reload` publishes
//! the file again, which other threads that read the store would not have to wait for.

use std::error::Error;
use std::sync::Arc;

use truerate::keys::{KeyKind, TypedKey};
use truerate::{Model, Store};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn load(path: &str) -> Outcome<Arc<Model>> {
    Ok(Model::from_bytes(&std::fs::read(path)?)?.into())
}

fn parse_key(word: &str, kind: Option<KeyKind>) -> Outcome<TypedKey<'_>> {
    Ok(if kind == Some(KeyKind::Integer) { word.parse::<i64>()?.into() } else { word.into() })
}

fn predict(model: &Model, request: &str) -> Outcome<f64> {
    let mut words = request.split_whitespace();
    let score = words.next().ok_or("a request starts with a score")?.parse()?;
    let mut key = Vec::new();
    for (field, kind) in model.schema() {
        key.push(parse_key(words.next().ok_or(format!("no key for {field}"))?, kind)?);
    }
    Ok(model.predict_one(score, &key)?)
}

fn main() -> Outcome<()> {
    let path = std::env::args().nth(1).ok_or("usage: serve MODEL_FILE")?;
    let store = Store::new(load(&path)?, 1);
    for line in std::io::stdin().lines() {
        match line?.trim() {
            "reload" => println!("version {}", store.publish(load(&path)?, false)?),
            request => println!("{}", predict(store.current().model(), request)?),
        }
    }
    Ok(())
}
