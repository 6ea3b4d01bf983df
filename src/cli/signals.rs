//! The signals that ask a command to stop.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The first signal cancels the token, which lets a run drain. A second ends the process with `exit_code`, as a
/// kill would, which is safe too.
pub fn listen(exit_code: u8) -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind)?;
        let asked = token.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if asked.is_cancelled() {
                    std::process::exit(exit_code.into());
                }
                asked.cancel();
            }
        });
    }
    // `nohup` asks for a run that outlives its terminal.
    if !is_ignored(libc::SIGHUP) {
        let mut hangups = signal(SignalKind::hangup())?;
        let asked = token.clone();
        // It never counts as a second signal: a lost terminal can send one through the shell and one of its own.
        tokio::spawn(async move {
            hangups.recv().await;
            asked.cancel();
        });
    }
    Ok(token)
}

#[allow(unsafe_code, reason = "neither std nor Tokio can ask how a signal is handled")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
