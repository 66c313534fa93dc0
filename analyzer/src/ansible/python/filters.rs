//! Every filter, by name.

use playproof_graph::Data;

use super::{
    Function,
    arguments::unmodelled,
    encoding, format, json, json_query, mappings, network, numbers, paths, re, sequences, sets,
    strings::{self, Side},
    test, text, versions, yaml,
};

/// A filter by its short name, or by its name in a collection.
pub fn filter(name: &str) -> Option<Function> {
    match name.rsplit_once('.') {
        Some(("ansible.utils" | "ansible.netcommon", name)) => utils(name),
        Some(("community.general", name)) => general(name),
        Some(_) => None,
        None => builtin(name).or_else(|| utils(name)).or_else(|| match name {
            "json_query" | "random_mac" => general(name),
            // Until 2.9, Ansible's tests could be applied as filters.
            "change" | "changed" | "failed" | "failure" | "issubset" | "issuperset" | "match" | "regex" | "search"
            | "skip" | "skipped" | "succeeded" | "success" | "version_compare" => test(name),
            _ => None,
        }),
    }
}

registry! {
    fn builtin, BUILTIN;

    // Jinja2's.
    "abs" => Any, numbers::abs;
    "attr" => Any, unmodelled;
    "batch" => List, sequences::batch;
    "capitalize" => Str, |call| strings::capitalized(&call.input()?.text()?, |_| false);
    "center" => Str, text::center;
    "count" | "length" => Int, sequences::length;
    "dictsort" => List, mappings::dictsort;
    "e" | "escape" | "forceescape" => Str, text::escape;
    "filesizeformat" => Str, numbers::filesizeformat;
    "first" => Any, |call| sequences::end(call, 0);
    "float" => Float, numbers::float;
    "format" => Str, format::filter;
    "groupby" => List, sequences::groupby;
    "indent" => Str, text::indent;
    "int" => Int, numbers::int;
    "items" => List, mappings::items;
    "join" => Str, sequences::join;
    "last" => Any, |call| sequences::end(call, -1);
    "list" => List, |call| Ok(Data::List(call.input()?.items()?));
    "lower" => Str, |call| Ok(call.input()?.text()?.to_lowercase().into());
    "max" => Any, |call| sequences::extreme(call, std::cmp::Ordering::Greater);
    "min" => Any, |call| sequences::extreme(call, std::cmp::Ordering::Less);
    "pprint" => Str, text::pprint;
    "replace" => Str, text::replace;
    "reverse" => Any, sequences::reverse;
    "round" => Any, numbers::round;
    "safe" | "string" => Str, |call| Ok(Data::Str(call.input()?.text()?));
    "slice" => List, sequences::columns;
    "sort" => List, sequences::sort;
    "striptags" => Str, text::striptags;
    "sum" => Any, sequences::sum;
    "title" => Str, text::title;
    "tojson" => Str, json::tojson;
    "trim" => Str, text::trim;
    "truncate" => Any, text::truncate;
    "upper" => Str, |call| Ok(call.input()?.text()?.to_uppercase().into());
    "urlencode" => Str, encoding::urlencode;
    "urlize" => Str, unmodelled;
    "wordcount" => Int, text::wordcount;
    "wordwrap" => Str, text::wordwrap;
    "xmlattr" => Str, text::xmlattr;

    // Ansible's.
    "b64decode" => Str, encoding::b64decode;
    "b64encode" => Str, encoding::b64encode;
    "basename" => Str, |call| Ok(paths::split(call.input()?.str()?, &['/']).1.into());
    "bool" => Bool, numbers::bool;
    "checksum" | "sha1" => Str, |call| encoding::digest(&call.input()?.text()?, "sha1");
    "combinations" => List, |call| sequences::selections(call, false);
    "combine" => Any, mappings::combine;
    "comment" => Str, text::comment;
    "commonpath" => Str, paths::commonpath;
    "dict2items" => List, mappings::dict2items;
    "difference" => List, |call| sets::select(call, |_, in_right| !in_right, false);
    "dirname" => Str, |call| Ok(paths::split(call.input()?.str()?, &['/']).0.into());
    "flatten" => List, sequences::flatten;
    "from_json" => Any, json::from_json;
    "from_yaml" => Any, yaml::from_yaml;
    "from_yaml_all" => Any, yaml::from_yaml_all;
    "hash" => Str, encoding::hash;
    "human_readable" => Str, numbers::human_readable;
    "human_to_bytes" => Int, numbers::human_to_bytes;
    "intersect" => List, |call| sets::select(call, |_, in_right| in_right, false);
    "items2dict" => Dict, mappings::items2dict;
    "log" => Float, numbers::log;
    "md5" => Str, |call| encoding::digest(&call.input()?.text()?, "md5");
    "normpath" => Str, |call| Ok(paths::normalize(call.input()?.str()?).into());
    "path_join" => Str, paths::join;
    "permutations" => List, |call| sequences::selections(call, true);
    "pow" => Float, numbers::pow;
    "product" => List, sequences::product;
    "quote" => Str, text::quote;
    "regex_escape" => Str, re::escape;
    "regex_findall" => List, re::findall;
    "regex_replace" => Str, re::replace;
    "regex_search" => Match, re::search;
    "rekey_on_member" => Dict, mappings::rekey_on_member;
    "relpath" => Str, paths::relpath;
    "root" => Float, numbers::root;
    "split" => Pieces, |call| strings::split(call, Side::Left);
    "splitext" => Pieces, paths::splitext;
    "subelements" => List, mappings::subelements;
    "symmetric_difference" => List, |call| sets::select(call, |in_left, in_right| in_left != in_right, true);
    "to_json" => Str, |call| json::to_json(call, false);
    "to_nice_json" => Str, |call| json::to_json(call, true);
    "to_nice_yaml" => Str, |call| yaml::to_yaml(call, true);
    "to_uuid" => Str, encoding::to_uuid;
    "to_yaml" => Str, |call| yaml::to_yaml(call, false);
    "type_debug" => Str, text::type_debug;
    "union" => List, |call| sets::select(call, |_, _| true, true);
    "unique" => List, sets::unique;
    "urldecode" => Str, encoding::urldecode;
    "urlsplit" => Any, paths::urlsplit;
    "win_basename" => Str, |call| paths::windows(call, |_, rest| paths::split(rest, &['/', '\\']).1.into());
    "win_dirname" => Str, paths::win_dirname;
    "win_splitdrive" => Pieces, |call| paths::windows(call, |drive, rest| Data::tuple([drive.into(), rest.into()]));
    "zip" => List, sequences::zip;
    "zip_longest" => List, sequences::zip_longest;

    // Only the run can tell these.
    "expanduser" | "expandvars" | "password_hash" | "realpath" | "strftime" | "unvault" | "vault" => Str, unmodelled;
    "fileglob" => StrList, unmodelled;
    "random" | "to_datetime" => Any, unmodelled;
    "shuffle" => List, unmodelled;
}

registry! {
    fn utils, UTILS;

    "ipaddr" => Any, |call| network::ipaddr(call, None);
    "ipmath" => Str, network::ipmath;
    "ipsubnet" => Any, network::ipsubnet;
    "ipv4" => Any, |call| network::ipaddr(call, Some(4));
    "ipv6" => Any, |call| network::ipaddr(call, Some(6));
    "ipwrap" => Any, network::ipwrap;
    "nthhost" => Any, network::nthhost;
}

registry! {
    fn general, GENERAL;

    "dict" => Dict, mappings::dict;
    "dict_kv" => Dict, mappings::dict_kv;
    "json_query" => Any, json_query::json_query;
    "random_mac" => Str, unmodelled;
    "version_sort" => List, versions::version_sort;
}
