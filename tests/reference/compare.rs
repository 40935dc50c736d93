use serde_json::Value;

/// The fields that Portent's outputs have beyond the reference's.
const ADDED: [&str; 3] = ["filesLikely", "truncated", "symbols"];

/// The first place where two values differ: numbers by over 1e-9, and all else at all.
pub fn difference(actual: &Value, expected: &Value) -> Option<String> {
    match (actual, expected) {
        (Value::Number(a), Value::Number(b)) if (a.as_f64()? - b.as_f64()?).abs() <= 1e-9 => None,
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (a.iter().zip(b).enumerate())
            .find_map(|(at, (a, b))| Some(format!("[{at}]{}", difference(a, b)?))),
        (Value::Object(a), Value::Object(b)) => {
            let mut keys = b.keys().chain(a.keys().filter(|key| !ADDED.contains(&key.as_str())));
            keys.find_map(|key| match (a.get(key), b.get(key)) {
                (Some(a), Some(b)) => Some(format!(".{key}{}", difference(a, b)?)),
                (a, b) => Some(format!(".{key} is {a:?}, not {b:?}")),
            })
        }
        _ => (actual != expected).then(|| format!(" is {actual}, not {expected}")),
    }
}

#[test]
fn order_absence_and_small_errors_are_differences() {
    use serde_json::json;
    assert_eq!(difference(&json!({ "a": [1.0, 2.0 + 1e-10] }), &json!({ "a": [1, 2] })), None);
    for other in [
        json!({ "a": [2, 1] }),
        json!({ "a": [1, 2.00001] }),
        json!({}),
        json!({ "a": [1, 2], "b": null }),
    ] {
        assert!(difference(&other, &json!({ "a": [1, 2] })).is_some(), "{other}");
    }
}
