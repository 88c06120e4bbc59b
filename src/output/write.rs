//! Writes the files of a report.

use super::folder::Staging;
use super::report::{Report, hgrm_file, write_table};
use super::{chart, details, gateway, html, summary};

impl Report<'_> {
    pub fn write(&self, staging: &Staging) -> anyhow::Result<()> {
        let (pictures, tables) = rayon::join(
            || self.write_pictures_and_page(staging),
            || self.write_tables(staging),
        );
        tables.and(pictures)
    }

    fn write_pictures_and_page(&self, staging: &Staging) -> anyhow::Result<()> {
        let charts = chart::pictures(self.scenario, self.results, &self.font);
        let others = self.sections.iter().flat_map(|section| &section.picture);
        for picture in charts.iter().chain(others) {
            staging.write(&picture.file, &picture.png)?;
        }
        Ok(staging.write("report.html", html::page(self, &charts))?)
    }

    fn write_tables(&self, staging: &Staging) -> anyhow::Result<()> {
        write_table(staging, "summary.csv", &self.summary)?;
        summary::write_classes(self.results, &mut staging.create("classes.csv")?)?;
        write_table(staging, "clients.csv", &self.clients)?;
        write_table(
            staging,
            "layers.csv",
            &details::layers(self.scenario, self.results),
        )?;
        if let Some(table) = super::services::table(self.scenario, self.results) {
            write_table(staging, "services.csv", &table)?;
        }
        let by_config = gateway::tables(self.scenario, self.results)
            .into_iter()
            .flatten();
        for (name, table) in gateway::FILES.into_iter().zip(by_config) {
            write_table(staging, name, &table)?;
        }
        if super::states::exist(self.results) {
            let mut file = staging.create("states.csv")?;
            super::states::write(self.scenario, self.results, &mut file)?;
        }
        write_table(staging, "latency.csv", &details::latency(self.results))?;
        details::write_timeline(self.results, &mut staging.create("timeline.csv")?)?;
        for policy in &self.results.policies {
            let mut file = staging.create(&hgrm_file(&policy.name))?;
            details::write_hgrm(&policy.total.latency, &mut file)?;
        }
        Ok(())
    }
}
