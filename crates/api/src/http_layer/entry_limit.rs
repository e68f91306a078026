//! No list or map of a body has more than [`MOST_ENTRIES`], and reading stops at the first entry past that. A field may
//! have a lower limit of its own. Free-form JSON, such as an event's data, is limited only by its bytes.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

const MOST_ENTRIES: usize = 1000;
/// Serde's errors are text. This one is followed by the limit.
pub(super) const TOO_MANY: &str = "more entries than ";

/// A deserializer, a visitor or a seed that passes the limit on to whatever it contains.
pub(super) struct Limited<Inner>(pub Inner);

/// A list or a map that ends after the limit.
struct Counted<Access> {
    access: Access,
    entries: usize,
}

impl<Access> Counted<Access> {
    fn count<T>(&mut self, entry: Option<T>) -> Option<T> {
        self.entries += usize::from(entry.is_some());
        entry.filter(|_| self.entries <= MOST_ENTRIES)
    }

    fn refuse_excess<T, E: Error>(&self, read: Result<T, E>) -> Result<T, E> {
        if self.entries > MOST_ENTRIES { Err(E::custom(format_args!("{TOO_MANY}{MOST_ENTRIES}"))) } else { read }
    }
}

/// Methods that call the inner deserializer's, with the visitor as `$wrap` gives it.
macro_rules! delegate {
    ($wrap:path: $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($argument,)* $wrap(visitor))
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Limited<D> {
    type Error = D::Error;

    delegate! { Limited:
        deserialize_option() deserialize_seq() deserialize_map()
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    delegate! { std::convert::identity:
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_unit() deserialize_bool()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_f32() deserialize_f64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_char() deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Limited<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.0.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(Limited(deserializer))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        let mut list = Counted { access, entries: 0 };
        let read = self.0.visit_seq(&mut list);
        list.refuse_excess(read)
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        let mut map = Counted { access, entries: 0 };
        let read = self.0.visit_map(&mut map);
        map.refuse_excess(read)
    }
}

impl<'de, Seed: DeserializeSeed<'de>> DeserializeSeed<'de> for Limited<Seed> {
    type Value = Seed::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Seed::Value, D::Error> {
        self.0.deserialize(Limited(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Counted<A> {
    type Error = A::Error;

    fn next_element_seed<Seed: DeserializeSeed<'de>>(&mut self, seed: Seed) -> Result<Option<Seed::Value>, A::Error> {
        let element = self.access.next_element_seed(Limited(seed))?;
        Ok(self.count(element))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Counted<A> {
    type Error = A::Error;

    fn next_key_seed<Seed: DeserializeSeed<'de>>(&mut self, seed: Seed) -> Result<Option<Seed::Value>, A::Error> {
        let key = self.access.next_key_seed(seed)?;
        Ok(self.count(key))
    }

    fn next_value_seed<Seed: DeserializeSeed<'de>>(&mut self, seed: Seed) -> Result<Seed::Value, A::Error> {
        self.access.next_value_seed(Limited(seed))
    }
}
