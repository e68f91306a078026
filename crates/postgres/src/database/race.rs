//! Trying several servers, so that a silent one does not hold up the rest.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, timeout_at};

use crate::Error;

/// How long a server has to itself, before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long the last server has.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Gives the first success. While some server is silent, those that refused are asked again: in a failover, one of
/// them is about to become the primary.
pub(super) async fn first_to_answer<T, Attempt: Future<Output = Result<T, Error>>>(
    names: Vec<String>,
    attempt: impl Fn(usize) -> Attempt,
) -> Result<T, Error> {
    let deadline = Instant::now() + TIMEOUT + HEAD_START * names.len().saturating_sub(1) as u32;
    let (mut waiting, mut refused) = ((0..names.len()).collect::<VecDeque<_>>(), Vec::new());
    let (mut errors, mut trying) = (vec![Error::TimedOut; names.len()], FuturesUnordered::new());
    let race = async {
        while !waiting.is_empty() || !trying.is_empty() {
            if let Some(place) = waiting.pop_front() {
                let attempt = attempt(place);
                trying.push(async move { (place, attempt.await) });
            }
            tokio::select! {
                Some((place, answer)) = trying.next() => match answer {
                    Ok(answer) => return Some(answer),
                    Err(error) => {
                        refused.extend(error.is_unavailable().then_some(place));
                        errors[place] = error;
                    }
                },
                () = sleep(HEAD_START) => waiting.extend(refused.drain(..)),
            }
        }
        None
    };
    match timeout_at(deadline, race).await {
        Ok(Some(answer)) => Ok(answer),
        _ => Err(sum_up(&names, &errors)),
    }
}

/// A fault that waiting cannot mend, such as a wrong password, stands for all.
fn sum_up(names: &[String], errors: &[Error]) -> Error {
    if let Some(error) = errors.iter().find(|error| errors.len() == 1 || !error.is_unavailable()) {
        return error.clone();
    }
    let each: Vec<_> = names.iter().zip(errors).map(|(name, error)| format!("{name}: {error}")).collect();
    Error::Unreachable(each.join("; "))
}
