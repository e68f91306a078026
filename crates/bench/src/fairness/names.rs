//! The names that the command line takes, and what each of them runs.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use strum::VariantArray;

use super::Measure;
use super::idle::State;
use super::noisy::Case;

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Shares,
    Noisy(Case),
    AllIdle,
    Idle(State),
    Delivery(Measure),
}

impl Name {
    /// Whether these names ask for this one, by itself or by its group. No names ask for all.
    pub fn is_among(self, names: &[Self]) -> bool {
        let covers = |name: &Self| match (name, self) {
            (Self::Shares, Self::Noisy(_) | Self::Idle(_)) | (Self::AllIdle, Self::Idle(_)) => true,
            _ => *name == self,
        };
        names.is_empty() || names.iter().any(covers)
    }
}

impl ValueEnum for Name {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Name>> = LazyLock::new(|| {
            let mut all = vec![Name::Shares, Name::AllIdle];
            all.extend(Case::VARIANTS.iter().copied().map(Name::Noisy));
            all.extend(State::VARIANTS.iter().copied().map(Name::Idle));
            all.extend(Measure::VARIANTS.iter().copied().map(Name::Delivery));
            all
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Shares => {
                Some(PossibleValue::new("shares").help("Each noisy tenant, and each state of an idle fleet"))
            }
            Self::AllIdle => Some(PossibleValue::new("idle").help("Each state of an idle fleet")),
            Self::Noisy(case) => case.to_possible_value(),
            Self::Idle(state) => state.to_possible_value(),
            Self::Delivery(measure) => measure.to_possible_value(),
        }
    }
}

#[test]
fn a_name_runs_itself_or_its_group() {
    let chosen = |name: &str| {
        let names = [Name::from_str(name, false).unwrap()];
        let all = [Name::Noisy(Case::Brotli), Name::Idle(State::Snapshot), Name::Delivery(Measure::Backlog)];
        all.map(|each| each.is_among(&names))
    };
    assert_eq!(chosen("shares"), [true, true, false]);
    assert_eq!(chosen("idle"), [false, true, false]);
    assert_eq!(chosen("brotli"), [true, false, false]);
    assert_eq!(chosen("idle-old-events"), [false, false, false]);
    assert!(Name::Delivery(Measure::Backlog).is_among(&[]));
}
