//! Narrowing a list to one user or network.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Whose {
    /// The empty name stands for none.
    pub user: Option<String>,
    address: Option<Network>,
}

impl Whose {
    pub fn is_anyone(&self) -> bool {
        self.user.is_none() && self.address.is_none()
    }

    pub fn covers(&self, address: Option<SocketAddr>) -> bool {
        let holds = |Network(it): &Network| address.is_some_and(|own| it.contains(&own.ip()));
        self.address.as_ref().is_none_or(holds)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let host = text.parse().or_else(|_| text.parse().map(|it: SocketAddr| it.ip()));
        let network = host.map(|it: IpAddr| it.to_canonical().into()).or_else(|_| text.parse());
        network.map(Self).map_err(|_| "expected an IP address, or a network such as 10.0.0.0/24")
    }
}
