//! Takes a goal through snapshot, plan, preflight and run, and tells of it in events.
//!
//! A run is a [`Session`]: a client, a [`Reporter`] with its mask, and an [`Interrupt`]. `survey` reads what the
//! planner needs, `preflight` asks the server about the plan, and `execute` carries it out. [`reconcile`] leads
//! through all three under the record's lock; [`foresee`] and [`status`] stop before the first write.

mod assess;
mod chart_notes;
mod diagnose;
mod error;
mod execute;
pub mod fleet;
mod guard;
mod job;
mod log;
pub mod outputs;
mod permissions;
mod planning;
mod preflight;
mod preview;
mod provenance;
mod reconcile;
mod reporter;
mod retrospect;
mod rollout;
mod saved;
mod session;
mod stages;
mod status;
mod survey;

pub use error::Error;
pub use guard::Guard;
pub use job::{Approval, Ask, Job, Question};
pub use log::logged;
pub use permissions::{RecordUse, lacking_for_goal, lacking_for_record};
pub use provenance::Requester;
pub use reconcile::{Reconciled, foresee, foresee_and_pin, reconcile};
pub use reporter::Reporter;
pub use retrospect::show_revision;
pub use rollout::{Admission, Changing, Rollout};
pub use saved::Pinning;
pub use session::{Interrupt, Session};
pub use status::status;
