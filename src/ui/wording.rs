//! The words for the planner's reasons and the gate's objections. Nothing decides by them, so they can be changed freely.

use std::fmt;

use super::run::verb;
use crate::model::{FieldChange, KEEP, RECREATE};
use crate::plan::saved::Mismatch;
use crate::plan::{Casualty, Reason};
use crate::policy::data::some_of;
use crate::policy::deletion::{Loss, Objection};

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hook => write!(f, "a hook"),
            Self::Missing => write!(f, "missing from the cluster"),
            Self::Drifted => write!(f, "changed in the cluster"),
            Self::Unfinished => write!(f, "an earlier run did not finish writing it"),
            Self::Reconfigured => write!(f, "configuration that it uses has changed"),
            Self::AlreadySo => write!(f, "no value changes: the cluster has these already"),
            Self::NotYetThere => write!(f, "once it exists"),
            Self::LeftAlone => write!(f, "it is if-absent and was changed in the cluster, so it is left alone"),
            Self::Takes(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|taken| format!("{} from {}", taken.field, taken.manager)).collect();
                write!(f, "takes {}", some_of(&fields))
            }
            Self::AdoptedFrom(owner) => write!(f, "from {owner}"),
            Self::Immutable(field) => write!(f, "{field} is immutable"),
            Self::PodsKeepRunning => write!(f, "its pods keep running"),
            Self::TakesDown(casualties) => {
                let name = |casualty: &Casualty| match casualty {
                    Casualty::Pods => "its pods".to_owned(),
                    Casualty::Contents => "all that it holds".to_owned(),
                    Casualty::Dependent(key) => key.to_string(),
                };
                write!(f, "deleting it takes down {}", some_of(&Vec::from_iter(casualties.iter().map(name))))
            }
            Self::KnownAfter(tasks) => {
                write!(f, "known after {}", some_of(&tasks.iter().map(ToString::to_string).collect::<Vec<_>>()))
            }
            Self::Runs { command, pods } => {
                let is_plain = |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || c == '"');
                let spelt = |word: &String| if is_plain(word) { word.clone() } else { format!("{word:?}") };
                write!(f, "{}", command.iter().map(spelt).collect::<Vec<_>>().join(" "))?;
                pods.iter().try_for_each(|pods| write!(f, ", in {pods}"))
            }
            Self::Returned => write!(f, "it should be absent; only `install` deletes it"),
            Self::ExistedBefore => write!(f, "it existed before fitout, which adopted it"),
            Self::HasFinalizer(container) => {
                write!(f, "it would go with {container}, and goes first because it has a finalizer")
            }
            Self::Undeclared => write!(f, "it is no longer declared; `install --prune` deletes it"),
            Self::Objection(objection) => objection.fmt(f),
            Self::Holds(names) => write!(f, "it holds {}", some_of(names)),
            Self::Owns(names) => write!(f, "it owns {}", some_of(names)),
            Self::Opens(claims) => write!(f, "it may be needed to open the data in {}", some_of(claims)),
            Self::Orphaned => write!(f, "fitout forgets it, and another tool may take it over"),
            Self::ProtectsNamespace => write!(f, "it protects a Namespace that is kept"),
            Self::Subscribed(names) => write!(f, "it is still needed by {}", some_of(names)),
            Self::NeedsDeleteData(Some(component)) => write!(f, "`uninstall {component} --delete-data` deletes it"),
            Self::NeedsDeleteData(None) => write!(f, "only --delete-data deletes it"),
        }
    }
}

/// It reads as the end of a sentence that begins "It stays, since".
impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed => write!(f, "it has changed"),
            Self::MarkedKeep => write!(f, "it is marked {KEEP}"),
            Self::Claimed(owner) => write!(f, "it has been taken over by {owner}"),
            Self::OfPlatform => write!(f, "it belongs to the platform"),
            Self::NotCreated => write!(f, "fitout did not create it"),
            Self::HoldsRecord => write!(f, "it holds the record"),
            Self::NotMarkedRecreate => write!(f, "it is not marked {RECREATE}"),
            Self::LastingHook => Loss::AllContents.fmt(f),
            Self::OwnsProtected(names) => write!(f, "it owns {}, which must be kept", some_of(names)),
            Self::HoldsProtected(names) => write!(f, "it holds {}", some_of(names)),
            Self::Data(loss) => loss.fmt(f),
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Storage => write!(f, "it holds data"),
            Self::Claims => write!(f, "its claims would be deleted with it"),
            Self::FilledKeys(names) => write!(f, "others have filled its keys {}", some_of(names)),
            Self::Edited => write!(f, "it is if-absent, and someone has changed it"),
            Self::Dependents(names) => write!(f, "it would take {} with it", some_of(names)),
            Self::Unknown(kind) => write!(f, "it may own data, and {kind} cannot be listed"),
            Self::Contents(names) => write!(f, "it holds {}", some_of(names)),
            Self::AllContents => write!(f, "all that it holds would go"),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NewlyDeclared => write!(f, "it is declared, and not in the plan"),
            Self::NoLongerDeclared => write!(f, "it is in the plan, and no longer declared"),
            Self::Declaration(fields) => {
                write!(f, "it is not declared as it was for the plan{}", field_lines(fields, " in the plan, now "))
            }
            Self::Inputs => write!(f, "its files or values have changed since the plan"),
            Self::Secret => write!(f, "a secret or a chart's input has changed since the plan"),
            Self::Unplanned(action, fields) => {
                write!(f, "the run would {} it, and the plan would not{}", verb(*action), field_lines(fields, " to "))
            }
            Self::NoLongerNeeded(action) => {
                write!(f, "the plan would {} it, and that is no longer needed", verb(*action))
            }
            Self::Replaced => write!(f, "another object has taken its name since the plan"),
            Self::Live(fields) => {
                write!(f, "it has changed in the cluster{}", field_lines(fields, " in the plan, now "))
            }
            Self::LiveSecret => write!(f, "its data has changed in the cluster since the plan"),
        }
    }
}

/// A short line for each of the first fields, with `joint` between its two values.
fn field_lines(fields: &[FieldChange], joint: &str) -> String {
    const MOST_FIELDS: usize = 10;
    let value = |value: &Option<serde_json::Value>| {
        value.as_ref().map_or("nothing".into(), |value| super::text::elide(&value.to_string(), 100))
    };
    let line =
        |field: &FieldChange| format!("\n  {}: {}{joint}{}", field.path, value(&field.before), value(&field.after));
    let mut lines: String = fields.iter().take(MOST_FIELDS).map(line).collect();
    if fields.len() > MOST_FIELDS {
        lines += &format!("\n  … and {} more", fields.len() - MOST_FIELDS);
    }
    lines
}
