//! What holds for every model and every result, whatever the method.

use proptest::collection::vec;
use proptest::prelude::*;

use super::key_columns::{KeyColumn, fields, key_columns, named, select_all};
use super::logs::{Log, MAX_ROWS, Type, click_logs, regression_logs, with_column};
use super::{config, predict};
use crate::bins::Binning;
use crate::calibrators::{Crosses, Isotonic, Learner, Method};
use crate::metrics::{self, Weighting};
use crate::pava::pava;
use crate::threads::set_num_threads;
use crate::{Keys, Model, Rows};

/// Every result, as text that shows each bit.
fn everything(rows: &Rows, groups: &Keys, segments: &[Keys]) -> Vec<String> {
    let report = super::evaluate(rows, Some(groups), segments).unwrap();
    let keys: Vec<Vec<_>> = (0..segments.len()).map(|i| report.keys(i).1.collect()).collect();
    let mut fitted = vec![0.0f64; rows.len()];
    pava(rows.label, rows.weight, true, &mut fitted).unwrap();
    let mut results = vec![
        format!("{:?} {keys:?} {:?}", report.overall, report.segments),
        format!("{:?} {:?} {:?} {:?}", report.auc, report.gauc, report.reliability, report.fields),
        format!("{:?}", metrics::pcoc(rows).unwrap()),
        format!("{:?}", metrics::gauc(rows, groups, Weighting::Pairs).unwrap()),
        format!("{:?}", metrics::auc_by_group(rows, groups).unwrap().groups),
        format!("{:?}", metrics::reliability(rows, &Binning::Logit(7)).unwrap()),
        format!("{fitted:?} {:?}", Isotonic::default().fit(rows).unwrap().to_bytes()),
    ];
    for method in [Method::Streaming, Method::Pooled(Crosses::Auto)] {
        let (_, model) = Learner::fit(method, rows, segments, None).unwrap();
        model.predict(rows.score, segments, &mut fitted).unwrap();
        results.push(format!("{fitted:?} {:?}", model.to_bytes()));
    }
    results
}

fn everything_about(log: &Log, groups: &KeyColumn, fields: &[KeyColumn]) -> Vec<String> {
    let all = 0..log.rows.len();
    let (groups, fields) = (groups.select(all.clone()), select_all(fields, all));
    let mut results = log.with_rows(|rows| everything(rows, &groups.keys("user"), &named(&fields)));
    let presorted =
        log.clone().sorted().with_rows(|rows| Learner::fit(Method::Presorted, rows, &[], None));
    results.push(format!("{:?}", presorted.unwrap().1.to_bytes()));
    results
}

fn assert_predictions_agree(model: &Model, scores: &[f64], fields: &[KeyColumn]) {
    let fields = select_all(fields, 0..scores.len());
    let batch = predict(model, scores, &named(&fields));
    for (row, (&score, expected)) in scores.iter().zip(&batch).enumerate() {
        let key: Vec<_> = fields.iter().map(|field| field.key(row)).collect();
        assert_eq!(model.predict_one(score, &key).unwrap().to_bits(), expected.to_bits());
    }
    let (mut narrow, mut reordered) = (vec![0f32; scores.len()], named(&fields));
    reordered.push(Keys::constant("extra", 1));
    reordered.reverse();
    with_column("score", scores, (Type::F64, 7), |scores| {
        model.predict(scores, &reordered, &mut narrow).unwrap();
    });
    assert_eq!(narrow, Vec::from_iter(batch.iter().map(|&value| value as f32)));
}

proptest! {
    #![proptest_config(config(60))]

    // The count is global, and this is the only test that sets it.
    #[test]
    fn bits_do_not_depend_on_threads(
        log in click_logs(),
        groups in key_columns(),
        fields in fields(),
    ) {
        let [one, two, five] = [1, 2, 5].map(|threads| {
            set_num_threads(threads);
            everything_about(&log, &groups, &fields)
        });
        set_num_threads(0);
        assert_eq!(one, two);
        assert_eq!(one, five);
    }

    #[test]
    fn bits_do_not_depend_on_chunks(
        log in click_logs(),
        groups in key_columns(),
        fields in fields(),
    ) {
        let about = |chunk| everything_about(&Log { chunk, ..log.clone() }, &groups, &fields);
        assert_eq!(about(3), about(MAX_ROWS));
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn isotonic_predict_equals_predict_one(
        log in regression_logs(),
        increasing: bool,
        others in vec(-5.0..5.0, 50),
    ) {
        let model = log.with_rows(|rows| Isotonic { increasing, ..Isotonic::default() }.fit(rows));
        let scores = [log.column(|row| row.score), others, vec![f64::MIN, f64::MAX]].concat();
        assert_predictions_agree(&model.unwrap(), &scores, &[]);
    }

    #[test]
    fn pooled_predict_equals_predict_one(
        log in click_logs(),
        fields in fields(),
        mut scores in vec(0.0..1.0, MAX_ROWS - 2),
    ) {
        // The keys past the log's rows include unseen ones.
        let seen = select_all(&fields, 0..log.rows.len());
        let fit = log.with_rows(|rows| {
            Learner::fit(Method::Pooled(Crosses::Auto), rows, &named(&seen), None)
        });
        scores.extend([0.0, 1.0]);
        assert_predictions_agree(&fit.unwrap().1, &scores, &fields);
    }
}
