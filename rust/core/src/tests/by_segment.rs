//! Models with a curve for each segment.

use crate::keys::Segments;
use crate::model::{Form, Part};
use crate::{Column, Keys, Model};

fn line(low: f64, high: f64) -> Part {
    Part::Knots(vec![[0.25, low], [0.5, (low + high) / 2.0], [0.75, high]], Form::Rate)
}

#[test]
fn each_segment_has_its_curve_and_the_others_the_fallback() {
    let scores = Column::new("score", &[0.375, 0.375, 0.125, 0.875, 0.375][..]);
    let keys = [7i64, 8, 9, 9, 10];
    let fitted = [Keys::integers("media", &keys[..4])];
    let none = Segments::for_columns(&fitted, &Column::new("score", &[0.0; 4][..])).unwrap();
    let (segments, numbers) = none.number_rows(crate::keys::Role::Segments, &fitted, 4).unwrap();
    let own = [(numbers[2], line(0.25, 0.75)), (numbers[0], line(0.1, 0.5))];
    let model = Model::by_segment(&segments, line(0.5, 0.9), own).unwrap();

    for model in [Model::from_bytes(&model.to_bytes()).unwrap(), model] {
        let mut rates = [0.0f64; 5];
        model.predict(&scores, &[Keys::integers("media", &keys[..])], &mut rates).unwrap();
        for (row, expected) in [0.2, 0.6, 0.125, 0.875, 0.6].into_iter().enumerate() {
            assert!((rates[row] - expected).abs() < 1e-15, "{rates:?}");
            assert_eq!(model.predict_one(scores.get(row), &[keys[row].into()]), Ok(rates[row]));
        }
        assert_eq!((model.segment_count(), model.field_names()), (2, &["media".into()][..]));
    }
}
