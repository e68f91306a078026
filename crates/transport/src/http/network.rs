//! The way out of this process: its resolver, and its proxy if it has one.

use std::net::SocketAddr;

use tokio::net::TcpStream;
use url::Url;

use super::resolver::Resolver;
use super::{Failure, tunnel};

pub(super) struct Network {
    pub resolver: Resolver,
    pub proxy: Option<Url>,
}

impl Network {
    pub async fn dial(&self, address: SocketAddr) -> Result<TcpStream, Failure> {
        if let Some(proxy) = &self.proxy {
            return tunnel::open(proxy, address).await;
        }
        let connected = TcpStream::connect(address).await.and_then(|tcp| tcp.set_nodelay(true).map(|()| tcp));
        connected.map_err(|error| Failure::not_connected(&error))
    }
}
