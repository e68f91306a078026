//! The baseline and Carteiro by turns, each turn on a new database, so that the machine's moods touch all alike.

use anyhow::Result;

use super::{Measure, baseline};
use crate::driver::Layout;
use crate::rig::{Load, Rig};
use crate::table::{Target, median};
use crate::{Options, Table};

struct Contender {
    measure: Measure,
    title: &'static str,
    layout: Layout<'static>,
    load: Load,
    events: usize,
    /// The least ratio to the baseline.
    target: f64,
}

const CONTENDERS: [Contender; 3] = [
    Contender {
        measure: Measure::Sync,
        title: "Synchronous, 64 publishers, one endpoint",
        layout: Layout::ONE,
        load: Load::SYNC,
        events: 50_000,
        target: 1.0,
    },
    Contender {
        measure: Measure::Batch,
        title: "Batches of 500",
        layout: Layout::ONE,
        load: Load::BATCHES,
        events: 80_000,
        target: 1.5,
    },
    Contender {
        measure: Measure::Spread,
        title: "Synchronous, 1,000 endpoints of 100 tenants",
        layout: Layout::THOUSAND,
        load: Load::SYNC,
        events: 50_000,
        target: 0.9,
    },
];

impl Contender {
    async fn run(&self, options: &Options) -> Result<f64> {
        let rig = Rig::serve(options).await;
        let flow = rig.flow(self.layout).await?;
        rig.warm_up(&flow, self.load).await?;
        rig.throughput(&flow, self.load, options.count(self.events)).await
    }
}

pub async fn in_turns(measures: &[Measure], options: &Options, table: &mut Table) -> Result<()> {
    let chosen = CONTENDERS.iter().filter(|contender| measures.contains(&contender.measure));
    let mut results: Vec<_> = chosen.map(|contender| (contender, Vec::new())).collect();
    let mut baselines = Vec::new();
    for round in 1..=options.rounds {
        if measures.contains(&Measure::Baseline) {
            eprintln!("Round {round} of {}: Baseline", options.rounds);
            baselines.push(baseline::run(options).await?);
        }
        for (contender, rates) in &mut results {
            eprintln!("Round {round} of {}: {}", options.rounds, contender.title);
            rates.push(contender.run(options).await?);
        }
    }
    let baseline = (!baselines.is_empty()).then(|| median(&baselines));
    if let Some(baseline) = baseline {
        table.add("Baseline", baseline, "/s", Target::None);
    }
    for (Contender { title, target, .. }, rates) in results {
        table.add(*title, median(&rates), "/s", Target::None);
        if let Some(baseline) = baseline {
            table.add(format!("{title}, to the baseline"), median(&rates) / baseline, "×", Target::AtLeast(*target));
        }
    }
    Ok(())
}
