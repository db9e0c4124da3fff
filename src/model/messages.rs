//! A short way to declare protobuf messages.

/// Declares a message. Each line is a field's number, its name and type, and how prost encodes it.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $type:ty [$($how:tt)*],)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $(#[prost($($how)*, tag = $tag)] pub $field: $type,)* }
    )*};
}
