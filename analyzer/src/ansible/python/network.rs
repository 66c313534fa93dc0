//! The common uses of `ipaddr` and its kin.
//!
//! Their corners have changed with releases of `netaddr` and of the collection, which a run does not reveal. Short
//! forms such as `10.1`, and most queries on networks of one or two addresses, are therefore unmodelled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use playproof_graph::{Data, Version};

use super::{Call, Outcome, Stop, limits::require};

const FALSE: Data = Data::Bool(false);

/// `ipaddr`, or with a version `ipv4` and `ipv6`.
pub(super) fn ipaddr(call: Call, version: Option<i64>) -> Outcome {
    let (input, [query]) = call.bind(["query"])?;
    let query = if query.0.is_some() { query.text()? } else { "".into() };
    let answer = |value: &Data| match Address::parse(value)? {
        Some(address) if version.is_none_or(|version| version == address.version()) => address.query(&query, value),
        _ => Ok(FALSE),
    };
    match input.data()? {
        Data::List(items) => {
            require(!items.is_empty())?;
            Ok(Data::list(items.iter().map(answer).collect::<Result<Vec<_>, _>>()?.into_iter().filter(Data::truthy)))
        }
        value => answer(value),
    }
}

pub(super) fn ipwrap(call: Call) -> Outcome {
    let wrap = |value: &Data| match Address::parse(value)? {
        Some(address) if address.version() == 6 => address.query("wrap", value),
        _ => Ok(value.clone()),
    };
    match call.input()?.data()? {
        Data::List(items) => Ok(Data::list(items.iter().map(wrap).collect::<Result<Vec<_>, _>>()?)),
        value => wrap(value),
    }
}

pub(super) fn ipmath(call: Call) -> Outcome {
    let (input, [amount]) = call.bind(["amount"])?;
    let address = Address::parse(input.data()?)?.ok_or(Stop::Raises("the value is not an IP address"))?;
    let moved = number(address.net.addr()).checked_add_signed(amount.int()?.into()).ok_or(Stop::Unmodelled)?;
    Ok(address.sibling(moved)?.to_string().into())
}

pub(super) fn nthhost(call: Call) -> Outcome {
    // Before it moved to a collection, the filter gave an object of `netaddr`.
    require(call.ansible >= Version(2, 10))?;
    let (input, [index]) = call.bind(["query"])?;
    let address = Address::parse(input.data()?)?.ok_or(Stop::Unmodelled)?;
    let index = index.text()?.parse().ok().filter(|index| *index != 0).ok_or(Stop::Unmodelled)?;
    Ok(address.nth(index).ok_or(Stop::Unmodelled)?.to_string().into())
}

/// Modelled for the count of a network's subnets, and for the one at an index.
pub(super) fn ipsubnet(call: Call) -> Outcome {
    let (input, [prefix, index]) = call.bind(["query", "index"])?;
    let address = Address::parse(input.data()?)?.ok_or(Stop::Unmodelled)?;
    let (net, prefix) = (address.net, prefix.text()?.parse::<u8>().map_err(|_| Stop::Unmodelled)?);
    require(net.addr() == net.network() && (net.prefix_len() + 1..=net.max_prefix_len()).contains(&prefix))?;
    let count = 2_i64.checked_pow((prefix - net.prefix_len()).into()).ok_or(Stop::Unmodelled)?;
    if index.0.is_none() {
        return Ok(count.to_string().into());
    }
    let index = index.text()?.parse().ok().filter(|index| (0..count).contains(index)).ok_or(Stop::Unmodelled)?;
    let start = address.sibling(number(net.network()) + ((index as u128) << (net.max_prefix_len() - prefix)))?;
    Ok(format!("{start}/{prefix}").into())
}

/// The `ip`, `ipv4` and `ipv6` tests, which accept an address or a network with no host bits.
pub(super) fn is_network(call: Call, version: Option<i64>) -> Outcome {
    let input = call.input()?;
    input.str()?;
    let accepted = |address: Address| {
        address.net.addr() == address.net.network() && version.is_none_or(|version| version == address.version())
    };
    Ok(Address::parse(input.data()?)?.is_some_and(accepted).into())
}

struct Address {
    net: IpNet,
    has_prefix: bool,
}

impl Address {
    /// `None` for what is surely no address.
    fn parse(value: &Data) -> Result<Option<Address>, Stop> {
        let text = value.as_str().ok_or(Stop::Unmodelled)?;
        let (host, prefix) = text.split_once('/').map_or((text, None), |(host, prefix)| (host, Some(prefix)));
        let Ok(address) = host.parse::<IpAddr>() else {
            let looks_numeric = host.trim().starts_with(|c: char| c.is_ascii_digit())
                && host.trim().chars().all(|c| c.is_ascii_hexdigit() || ".xX".contains(c));
            return require(!looks_numeric && !host.contains('%') && !host.contains(char::is_whitespace))
                .map(|()| None);
        };
        let net = match prefix {
            Some(prefix) => {
                prefix.parse().ok().and_then(|len| IpNet::new(address, len).ok()).ok_or(Stop::Unmodelled)?
            }
            None => address.into(),
        };
        // `netaddr` writes the end of these as an IPv4 address.
        require(address.is_ipv4() || !(0x1_0000..=u32::MAX.into()).contains(&number(address)))?;
        Ok(Some(Address { net, has_prefix: prefix.is_some() }))
    }

    fn version(&self) -> i64 {
        if self.net.addr().is_ipv4() { 4 } else { 6 }
    }

    /// The address of the same version that has this number.
    fn sibling(&self, number: u128) -> Result<IpAddr, Stop> {
        match self.net {
            IpNet::V4(_) => Ok(Ipv4Addr::from_bits(number.try_into().map_err(|_| Stop::Unmodelled)?).into()),
            IpNet::V6(_) => Ok(Ipv6Addr::from_bits(number).into()),
        }
    }

    /// An address of the network, counted from the end when negative.
    fn nth(&self, index: i64) -> Option<IpAddr> {
        let (first, last) = (number(self.net.network()), number(self.net.broadcast()));
        let (base, offset) = if index < 0 { (last, index + 1) } else { (first, index) };
        self.sibling(base.checked_add_signed(offset.into()).filter(|it| (first..=last).contains(it))?).ok()
    }

    fn query(&self, query: &str, value: &Data) -> Outcome {
        let (net, address, prefix) = (self.net, self.net.addr(), self.net.prefix_len());
        let host_bits = net.max_prefix_len() - prefix;
        let (single, roomy, is_host) = (host_bits == 0, host_bits > 1, address != net.network());
        let text = |shown: &dyn ToString| Data::from(shown.to_string());
        let nth = |index| self.nth(index).map(|address| text(&address)).ok_or(Stop::Unmodelled);
        Ok(match query {
            "" if self.has_prefix => text(&net),
            "" => text(&address),
            "address" | "ip" if single || is_host => text(&address),
            "address" | "ip" if roomy && self.version() == 4 => Data::None,
            "address/prefix" | "host/prefix" | "host" if roomy && is_host => text(&net),
            "bool" => true.into(),
            "broadcast" if roomy => text(&net.broadcast()),
            "cidr" => text(&net),
            "first_usable" if roomy => nth(1)?,
            "host" if single => text(&net),
            "hostmask" | "wildcard" => text(&net.hostmask()),
            "last_usable" if roomy => nth(-2)?,
            "net" if single || is_host => Data::None,
            "net" | "network/prefix" | "subnet" => text(&net.trunc()),
            "netmask" => text(&net.netmask()),
            "network" | "network_id" => text(&net.network()),
            "prefix" => Data::Int(prefix.into()),
            "size" => Data::Int(2_i64.checked_pow(host_bits.into()).ok_or(Stop::Unmodelled)?),
            "type" => if single || is_host { "address" } else { "network" }.into(),
            "version" => Data::Int(self.version()),
            "wrap" if self.version() == 4 => value.clone(),
            "wrap" if self.has_prefix => format!("[{address}]/{prefix}").into(),
            "wrap" => format!("[{address}]").into(),
            _ => match (query.parse::<i64>(), query.parse::<IpNet>()) {
                (Ok(_), _) if single => self.query("", value)?,
                (Ok(index), _) => self.nth(index).map_or(FALSE, |address| format!("{address}/{prefix}").into()),
                (_, Ok(range)) if range.contains(&net) => value.clone(),
                (_, Ok(_)) => Data::None,
                _ => return Err(Stop::Unmodelled),
            },
        })
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
