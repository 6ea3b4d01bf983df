//! A TCP relay that makes loopback feel like a distant cluster. It adds delay, and limits no bandwidth.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep, sleep_until};

pub struct Relay {
    pub address: SocketAddr,
    counts: Arc<Counts>,
    _runtime: Runtime,
}

#[derive(Default)]
struct Counts {
    open: AtomicUsize,
    most: AtomicUsize,
}

impl Relay {
    pub fn new(server: SocketAddr, round_trip: Duration) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let counts = Arc::new(Counts::default());
        runtime.spawn(accept(listener, server, round_trip, counts.clone()));
        Self { address, counts, _runtime: runtime }
    }

    pub fn open_connections(&self) -> usize {
        self.counts.open.load(Relaxed)
    }

    pub fn most_connections(&self) -> usize {
        self.counts.most.load(Relaxed)
    }
}

async fn accept(listener: TcpListener, server: SocketAddr, round_trip: Duration, counts: Arc<Counts>) {
    while let Ok((client, _)) = listener.accept().await {
        let counts = counts.clone();
        tokio::spawn(async move {
            counts.most.fetch_max(counts.open.fetch_add(1, Relaxed) + 1, Relaxed);
            // Either side may hang up at any time.
            let _ = connect(client, server, round_trip).await;
            counts.open.fetch_sub(1, Relaxed);
        });
    }
}

async fn connect(client: TcpStream, server: SocketAddr, round_trip: Duration) -> io::Result<()> {
    // What TCP's own handshake would have cost.
    sleep(round_trip).await;
    let server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    tokio::try_join!(carry(from_client, to_server, round_trip / 2), carry(from_server, to_client, round_trip / 2))?;
    Ok(())
}

/// Reads on while earlier bytes are still under way, so delays overlap as they do on a wire.
async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let (sender, mut under_way) = tokio::sync::mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
