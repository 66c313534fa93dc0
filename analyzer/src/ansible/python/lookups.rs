//! Lookups that read nothing but their terms, and Jinja2's global functions.

use playproof_graph::{Data, Version};

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    format,
    limits::{MAX_DEPTH, MAX_ITEMS, MAX_SIZE, bounded_list, require, size},
    mappings,
    numbers::{boolean, parse_int},
    sequences,
};

registry! {
    /// A pure lookup. The terms are the positional arguments, and the result is always a list.
    pub fn lookup, LOOKUPS;

    "cartesian" | "community.general.cartesian" | "nested" => List, |call| rows(call, sequences::product);
    "community.general.flattened" | "flattened" => List, flattened;
    "dict" => List, dict;
    "indexed_items" => List, indexed_items;
    "items" => List, |call| bounded_list(spread(terms(call)?));
    "list" => List, |call| Ok(Data::list(terms(call)?.to_vec()));
    "sequence" => StrList, sequence;
    "subelements" => List, subelements;
    "together" => List, |call| rows(call, sequences::zip_longest);
}

registry! {
    pub fn global, GLOBALS;

    "dict" => Dict, mappings::dict;
    "range" => List, range;
}

fn range(call: Call) -> Outcome {
    let [first, second, step] = call.parameters([""; 3])?;
    let (start, stop) = if second.0.is_some() { (first.int()?, second.int()?) } else { (0, first.int()?) };
    Ok(Data::list(steps(start, stop, step.int_or(1)?)?.map(Data::Int)))
}

fn steps(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>, Stop> {
    if step == 0 {
        return Err(Stop::Raises("the step of a range is zero"));
    }
    let [start, stop, step] = [start, stop, step].map(i128::from);
    let count = (stop - start + step - step.signum()) / step;
    require(count <= MAX_ITEMS as i128)?;
    Ok((0..count).map(move |index| (start + index * step) as i64))
}

fn terms<'a>(call: Call<'a>) -> Result<&'a [Data], Stop> {
    call.keywords([]).map(|[]| call.positional)
}

/// Flattens one level.
fn spread(terms: &[Data]) -> impl Iterator<Item = Data> {
    terms.iter().flat_map(|term| term.as_slice().unwrap_or(std::slice::from_ref(term))).cloned()
}

fn indexed_items(call: Call) -> Outcome {
    bounded_list(spread(terms(call)?).zip(0..).map(|(item, index)| Data::tuple([Data::Int(index), item])))
}

fn dict(call: Call) -> Outcome {
    let each = terms(call)?.iter().map(|term| mappings::entry_dicts(term, ["key".into(), "value".into()]));
    bounded_list(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())
}

/// The tuples that `combine` makes of the terms, each flattened into a list.
fn rows(call: Call, combine: fn(Call) -> Outcome) -> Outcome {
    let terms = terms(call)?;
    if call.ansible >= Version(2, 19) {
        terms.iter().try_for_each(|term| Arg(Some(term)).of(Types::ITERABLE).map(drop))?;
    }
    // What becomes of a term that is no list, and of lists three deep, depends on the release and the lookup.
    let is_flat = |item: &Data| item.as_slice().is_none_or(|inner| inner.iter().all(|it| it.as_slice().is_none()));
    require(
        terms.len() > 1 && terms.iter().all(|term| term.as_slice().is_some_and(|items| items.iter().all(is_flat))),
    )?;
    let rows = combine(call)?;
    size(&rows)?;
    Ok(Data::list(rows.as_slice().into_iter().flatten().filter_map(Data::as_slice).map(|row| Data::list(spread(row)))))
}

fn flattened(call: Call) -> Outcome {
    fn add(terms: &[Data], depth: usize, out: &mut Vec<Data>) -> Result<(), Stop> {
        require(depth <= MAX_DEPTH && out.len() <= MAX_ITEMS)?;
        for mut term in terms {
            while let Data::List(inner) = term
                && let [only] = &inner[..]
            {
                term = only;
            }
            match term {
                Data::List(inner) => add(inner, depth + 1, out)?,
                // These words end the list that holds them.
                Data::Str(text) if matches!(&**text, "None" | "null") => break,
                // Strings are templated again, and stripped.
                Data::Str(text) if text.contains("{{") || text.contains("{%") => return Err(Stop::Unmodelled),
                Data::Str(text) => out.push(text.trim().into()),
                _ => out.push(term.clone()),
            }
        }
        Ok(())
    }
    let (terms, mut out) = (terms(call)?, Vec::new());
    terms.iter().try_for_each(|term| size(term).map(drop))?;
    add(terms, 0, &mut out)?;
    Ok(Data::list(out))
}

fn subelements(call: Call) -> Outcome {
    let [source, path, flags] = call.parameters([""; 3])?;
    let skip_missing = flags.0.and_then(|flags| flags.get("skip_missing")).and_then(boolean).unwrap_or(false);
    let is_skipped = |data: &Data| data.get("skipped").is_some_and(|skipped| !matches!(skipped, Data::Bool(false)));
    let (source, path): (_, Vec<&str>) = (source.data()?, path.str()?.split('.').collect());
    require(path.len() <= MAX_DEPTH)?;
    let mut pairs = Vec::new();
    for element in mappings::elements(source)?.into_iter().filter(|it| !is_skipped(source) && !is_skipped(it)) {
        match take_list(element, &path) {
            Ok((rest, values)) => pairs.extend(values.iter().map(|value| Data::tuple([rest.clone(), value.clone()]))),
            // After a missing step, Ansible looks for the next one in the same dict.
            Err(Stop::MissingKey(key)) if skip_missing => {
                require(path.len() == 1 || !reaches_on(element, &path, &key))?
            }
            Err(stop) => return Err(stop),
        }
        require(pairs.len() <= MAX_ITEMS)?;
    }
    Ok(Data::list(pairs))
}

/// Whether a step that follows the missing one is a key of the dict that lacks it.
fn reaches_on(element: &Data, path: &[&str], missing: &Data) -> bool {
    let (found, rest) = path.split_at(path.iter().position(|step| missing.as_str() == Some(step)).unwrap_or(0));
    let holder = found.iter().try_fold(element, |data, step| data.get(step));
    holder.is_some_and(|holder| rest.iter().any(|step| holder.get(step).is_some()))
}

/// The element without the list at this path, and that list.
fn take_list<'a>(element: &'a Data, path: &[&str]) -> Result<(Data, &'a [Data]), Stop> {
    let (Some(entries), [step, deeper @ ..]) = (element.as_dict(), path) else { return Err(Stop::Unmodelled) };
    let (key, mut rest) = (Data::from(*step), entries.clone());
    let values = match entries.get(&key).ok_or_else(|| Stop::MissingKey(key.clone()))? {
        Data::List(values) if deeper.is_empty() => {
            rest.shift_remove(&key);
            &values[..]
        }
        _ if deeper.is_empty() => return Err(Stop::Mistyped("the subelement is not a list")),
        inner => {
            let (inner, values) = take_list(inner, deeper)?;
            rest.insert(key, inner);
            values
        }
    };
    Ok((Data::Dict(rest.into()), values))
}

fn sequence(call: Call) -> Outcome {
    const FIELDS: [&str; 5] = ["start", "end", "stride", "count", "format"];
    let mut fields = [const { None }; 5];
    match call.positional {
        [] if call.ansible >= Version(2, 19) => {
            for (field, arg) in fields.iter_mut().zip(call.keywords(FIELDS)?) {
                *field = arg.given().map(Arg::text).transpose()?;
            }
        }
        [Data::Str(term)] if call.named.is_empty() && term.contains('=') => {
            for word in term.split_whitespace() {
                let (name, value) = word.split_once('=').ok_or(Stop::Unmodelled)?;
                require(!value.contains(['"', '\'', '\\']))?;
                fields[FIELDS.iter().position(|field| *field == name).ok_or(Stop::Unmodelled)?] = Some(value.into());
            }
        }
        // The short form, `[start-]end[/stride][:format]`.
        [Data::Str(term)] if call.named.is_empty() => {
            let (rest, format) = term.split_once(':').map_or((&**term, None), |(rest, format)| (rest, Some(format)));
            let (rest, stride) = rest.split_once('/').map_or((rest, None), |(rest, stride)| (rest, Some(stride)));
            let (start, end) = rest.split_once('-').map_or((None, rest), |(start, end)| (Some(start), end));
            require([start, Some(end), stride].iter().flatten().all(|part| part.bytes().all(|b| b.is_ascii_digit())))?;
            fields = [start, Some(end), stride, None, format].map(|field| field.map(Into::into));
        }
        _ => return Err(Stop::Unmodelled),
    }
    // Releases differ on other bases than ten.
    let number = |index: usize| -> Result<Option<i64>, Stop> {
        let Some(text) = fields[index].as_deref() else { return Ok(None) };
        require(text == "0" || !text.starts_with('0'))?;
        parse_int(text, 10)?.filter(|number| i32::try_from(*number).is_ok()).map(Some).ok_or(Stop::Unmodelled)
    };
    let (start, stride) = (number(0)?.unwrap_or(1), number(2)?.unwrap_or(1));
    let end = match (number(1)?, number(3)?) {
        (Some(end), None) => end,
        (None, Some(0)) => return Ok(Data::list([])),
        (None, Some(count)) => start + count * stride - 1,
        _ => return Err(Stop::Raises("the sequence needs either an end or a count")),
    };
    let template = fields[4].as_deref().unwrap_or("%d");
    require(stride != 0 && template.matches('%').count() == 1)?;
    if (end - start).signum() == -stride.signum() {
        return Err(Stop::Raises("the stride leads away from the end of the sequence"));
    }
    let (mut items, mut total) = (Vec::new(), 0);
    for number in steps(start, end + stride.signum(), stride)? {
        let item = format::percent(template, &Data::Int(number))?;
        total += size(&item)?;
        require(total <= MAX_SIZE)?;
        items.push(item);
    }
    Ok(Data::list(items))
}
