use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;

use super::sealed::Codec;
use super::*;

fn bytes_of<T: Data + ?Sized>(value: &T) -> Vec<u8> {
    value.encoded(&mut Vec::new()).unwrap().to_vec()
}

fn assert_sorts_as_typed<T: Data + Debug + Ord>(a: T, b: T) {
    assert_eq!(bytes_of(&a).cmp(&bytes_of(&b)), a.cmp(&b), "{a:?} and {b:?}");
    assert_eq!(*T::decode(&bytes_of(&a)).unwrap(), a);
    assert_eq!(*T::from_writable(b.to_writable(&mut Vec::new()).unwrap()).unwrap(), b);
}

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
enum Shape {
    Unit,
    Newtype(String),
    Tuple(i8, Descending<Vec<String>>),
    Struct { flag: bool, inner: Descending<(Descending<Option<i16>>, String)> },
}

/// Few and short, so that values often share a prefix, and with the bytes that need escaping.
const TEXT: &str = "[\\x00-\\x02aé]{0,3}";

fn shape() -> impl Strategy<Value = Shape> {
    prop_oneof![
        Just(Shape::Unit),
        TEXT.prop_map(Shape::Newtype),
        (-1..1_i8, prop::collection::vec(TEXT, 0..3)).prop_map(|(number, list)| Shape::Tuple(number, Descending(list))),
        (any::<bool>(), prop::option::of(-1..1_i16), TEXT)
            .prop_map(|(flag, number, text)| Shape::Struct { flag, inner: Descending((Descending(number), text)) }),
    ]
}

fn integer() -> impl Strategy<Value = i128> {
    prop_oneof![(any::<i128>(), 0..128).prop_map(|(bits, shift)| bits >> shift), Just(i128::MIN), Just(i128::MAX)]
}

proptest! {
    #[test]
    fn integers_sort_as_their_types(a in integer(), b in integer()) {
        macro_rules! check {
            ($($type:ty)*) => { $(assert_sorts_as_typed((a as $type, b as $type), (b as $type, a as $type));)* };
        }
        check!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128);
        assert_sorts_as_typed(a as i64, b as i64);
        assert_sorts_as_typed(a as i32, b as i32);
    }

    #[test]
    fn floats_sort_in_their_total_order(a in any::<u64>(), b in prop::num::f64::ANY) {
        let a = f64::from_bits(a);
        prop_assert_eq!(bytes_of(&a).cmp(&bytes_of(&b)), a.total_cmp(&b));
        prop_assert_eq!(f64::decode(&bytes_of(&a)).unwrap().to_bits(), a.to_bits());
        let (a, b) = (a as f32, b as f32);
        prop_assert_eq!(bytes_of(&a).cmp(&bytes_of(&b)), a.total_cmp(&b));
        prop_assert_eq!(f32::decode(&bytes_of(&b)).unwrap().to_bits(), b.to_bits());
    }

    #[test]
    fn strings_sort_before_the_fields_after_them(a in TEXT, b in TEXT, c: char, d: char) {
        assert_sorts_as_typed((a.clone(), c), (b.clone(), d));
        assert_sorts_as_typed((a.clone().into_bytes(), (), c), (b.clone().into_bytes(), (), d));
        assert_sorts_as_typed(BTreeMap::from([(a.clone(), c)]), BTreeMap::from([(b.clone(), d), (a.clone(), c)]));
        assert_sorts_as_typed(a, b);
    }

    #[test]
    fn structs_and_enums_sort_as_derived(a in [shape(), shape()], b in [shape(), shape()]) {
        assert_sorts_as_typed(a, b);
    }

    #[test]
    fn a_borrowed_key_encodes_as_its_owner(text in TEXT, number: u64) {
        let mut borrowed = Vec::new();
        encode(&(text.as_str(), Descending(number), text.as_bytes()), &mut borrowed).unwrap();
        prop_assert_eq!(borrowed, bytes_of(&(text.clone(), Descending(number), text.into_bytes())));
    }

    #[test]
    fn any_bytes_decode_or_fail_without_a_panic(bytes in prop::collection::vec(prop_oneof![0..3_u8, 0x7e..0x85_u8, any::<u8>()], 0..12)) {
        if let Ok(value) = Shape::decode(&bytes) {
            prop_assert_eq!(Shape::decode(&bytes_of(&*value)).unwrap().into_owned(), value.into_owned());
        }
    }
}

/// SequenceFiles store this encoding, so it may change only with its version.
#[test]
fn the_stored_encoding_is_stable() {
    let value = (true, 5_u32, -300_i64, 1.0_f32, "a\0".to_owned(), Descending(vec![7_u8]), Shape::Unit);
    let expected = b"\x01\x01\x85\x0e\xfe\xd4\xbf\x80\0\0a\x01\x01\0\xfe\xf8\xff\x80";
    assert_eq!(value.to_writable(&mut Vec::new()).unwrap(), expected);
}

#[test]
fn what_would_sort_or_decode_wrongly_is_refused() {
    #[derive(Clone, Deserialize, Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        field: Option<u8>,
    }
    let message = |error: anyhow::Error| format!("{error:#}");
    assert!(message((1, std::cmp::Reverse(2)).encoded(&mut Vec::new()).unwrap_err()).contains("Descending"));
    assert!(message(Sparse { field: None }.encoded(&mut Vec::new()).unwrap_err()).contains("skip_serializing_if"));
}

#[test]
fn text_has_a_field_for_each_leaf() {
    let (value, mut text) = ((-1, (), None::<u8>, 2.0, Shape::Newtype("x".into()), [true, false]), Vec::new());
    assert!(value.write_text(b",", &mut text).unwrap());
    assert_eq!(text, b"-1,,2.0,Newtype,x,true,false");
    assert!(!().write_text(b",", &mut text).unwrap());
}
