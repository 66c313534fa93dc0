//! Interned names. They are copied, compared and hashed as pointers.

/// The name of a variable, a filter, a module or a tag, or the path of a file without symbolic links.
pub type Name = ustr::Ustr;

/// A map from names that keeps the order of insertion, as Python's `dict` does.
pub type NameMap<V> = indexmap::IndexMap<Name, V, rustc_hash::FxBuildHasher>;
