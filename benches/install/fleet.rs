//! `status` of a fleet. Its installations share one server, which therefore does the work of fifty.

use serde_json::{Map, json};

use crate::measure::{cost, fitout, project, succeed};
use crate::server::{FAR, Server};
use crate::table::{Table, against, medians};
use crate::{Arguments, tenants};

const INSTALLATIONS: usize = 50;
const TENANTS_EACH: usize = 3;

pub fn status(arguments: &Arguments) -> Table {
    let server = Server::direct().relayed(FAR);
    let project = project(server.kubeconfig());
    let mut clusters = Map::new();
    for number in 0..INSTALLATIONS {
        let name = format!("site-{number}");
        let objects = (0..TENANTS_EACH).flat_map(|tenant| tenants::tenant(&format!("{name}-{tenant}")));
        project.write(&format!("{name}.json"), tenants::list(objects.collect()));
        let inventory = json!({"name": name, "components": {"load": {"source": format!("{name}.json")}}});
        project.write(&format!("{name}.yaml"), inventory.to_string());
        clusters.insert(name.clone(), json!({"context": "sandbox", "inventory": [format!("{name}.yaml")]}));
    }
    project.write("fleet.yaml", json!({"clusters": clusters}).to_string());
    succeed(&mut fitout(&project, "install --no-wait --fleet fleet.yaml"));

    let figures = medians(arguments.repetitions, || {
        let costs = ["status -i site-0.yaml", "status --fleet fleet.yaml"].map(|command| cost(&project, command));
        costs.iter().flat_map(|cost| [cost.seconds, cost.megabytes]).collect()
    });
    let title = format!("`status` at a 50 ms round trip, with {} objects in an installation:", TENANTS_EACH * 10);
    let mut table = Table::new(&title, &["Installations", "Seconds", "Peak memory, MB"]);
    table.row(["1".into(), against(figures[0], None), against(figures[1], None)]);
    let [seconds, megabytes] = [0, 1].map(|column| against(figures[column + 2], Some(figures[column])));
    table.row([INSTALLATIONS.to_string(), seconds, megabytes]);
    table
}
