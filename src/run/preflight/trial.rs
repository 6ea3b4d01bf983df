//! The dry run of one write.

use serde_json::Value;

use crate::client::{ApiError, Patch};
use crate::kube::fields;
use crate::model::Resource;
use crate::plan::{Change, Write};
use crate::policy::adoption;
use crate::policy::write::guarded_patch;
use crate::run::Session;

/// The inner result is the server's verdict, with the object as it would be if it exists already. The outer
/// error ends the run.
pub async fn attempt(
    session: &Session,
    resource: &Resource,
    write: &Write,
) -> Result<Result<Option<Value>, ApiError>, ApiError> {
    let (client, installation, desired) = (&session.client, &session.installation, &write.desired);
    let key = desired.object.key();
    let result = match write.live.as_deref() {
        None => client.patch(resource, &key, Patch::Apply, &desired.fresh(installation), true).await.map(|_| None),
        Some(_) if write.change == Change::Recreate => {
            crate::run::execute::recreate::check_replacement(session, resource, desired).await.map(|()| None)
        }
        Some(live) => {
            // A dry run cannot take over fields first, so it is shown the result of all steps at once.
            let update = desired.update(installation, live);
            let (patch, mut body) = if adoption::needs_takeover(installation, live) || update.needs_merge() {
                (Patch::Merge, guarded_patch(live, &update.merged()))
            } else {
                (Patch::Apply, update.apply_body())
            };
            fields::set_pointer(&mut body, "/metadata/resourceVersion", Value::Null);
            client.patch(resource, &key, patch, &body, true).await.map(Some)
        }
    };
    match result {
        Err(error) if error.is_fatal() => Err(error),
        result => Ok(result),
    }
}
