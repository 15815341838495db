//! Finds the parts of the machine that opplace runs on, and how much of their memory is free.

use std::env;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use opplace_graph::source::{Diagnostic, Fallible, SourceFile};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::assembly::{Build, Card};
use super::catalogue::Part;
use crate::cost::MIB;

/// The name of the cost model of this machine.
pub const AUTO: &str = "auto";
/// A card that the catalogue lacks is taken to be as quick as this one.
const STAND_IN: &str = "rtx-4070";

/// It is read once, so that all the prices of one command rest on the same free memory.
pub fn cost_model() -> Fallible<String> {
    static TEXT: OnceLock<Fallible<String>> = OnceLock::new();
    TEXT.get_or_init(|| Ok(build()?.to_yaml())).clone()
}

fn build() -> Fallible<Build> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted.with_cpu(CpuRefreshKind::nothing()))
        .map_err(|cause| Diagnostic::new(format!("cannot read this machine's memory: {cause}")))?;
    let limited = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    let free = system.available_memory().min(limited) as f64;
    let mut build = Build { cards: Vec::new(), host: None, host_memory: Some(free), remarks: Vec::new() };

    let board = system_file("/proc/device-tree/model");
    let processor = system.cpus().first().map_or("", |cpu| cpu.brand());
    if let Some(part) = part_called(&format!("{processor} {board}")).filter(|part| part.is_unified()) {
        build.cards.push(Card { part, free: Some(free) });
        return Ok(build);
    }
    let mut found = nvidia_cards()?;
    if found.is_empty() {
        found = amd_cards();
    }
    for (name, free) in found {
        let part = part_called(&name).unwrap_or_else(|| {
            build
                .remarks
                .push(format!("the catalogue lacks the {name}, which is taken to be as quick as `{STAND_IN}`"));
            Part::named(STAND_IN).expect("it is in the catalogue")
        });
        build.cards.push(Card { part, free: Some(free) });
    }
    if build.cards.is_empty() {
        build.remarks.push("no card was found".into());
    }
    put_fastest_first(&mut build.cards);
    build.remarks.push("the host's speed is assumed".into());
    Ok(build)
}

/// Empty on a machine that has no such file.
fn system_file(path: &str) -> String {
    SourceFile::read(path.as_ref()).map(|file| file.text.to_string()).unwrap_or_default()
}

/// The card with the longest name all of whose words are among those of `name`.
fn part_called(name: &str) -> Option<Part> {
    let words = |name: &str| -> Vec<String> {
        name.split(|each: char| !each.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let given = words(name);
    // A laptop's card has the name of a desktop's, and about half its speed.
    if given.iter().any(|word| word == "laptop") {
        return None;
    }
    let is_named = |part: &Part| words(&part.get("name")).iter().all(|word| given.contains(word));
    Part::cards().filter(is_named).max_by_key(|part| part.get("name").len())
}

/// The name and the free bytes of each that CUDA may use.
fn nvidia_cards() -> Fallible<Vec<(String, f64)>> {
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=name,memory.free,uuid", "--format=csv,noheader,nounits"]).stdin(Stdio::null());
    // The tool is missing, or fails, where there is no driver.
    let Some(output) = command.output().ok().filter(|output| output.status.success()) else { return Ok(Vec::new()) };
    let mut cards = Vec::new();
    let text = String::from_utf8_lossy(&output.stdout);
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let mut cells = line.split(',').map(str::trim);
        let name = cells.next().unwrap_or_default();
        let free = cells.next().and_then(|cell| cell.parse::<u32>().ok());
        let free =
            free.ok_or_else(|| Diagnostic::new(format!("`nvidia-smi` gives no free memory in `{line:.120}`")))?;
        cards.push((name.to_owned(), f64::from(free) * MIB, cells.next().unwrap_or_default()));
    }
    let Ok(visible) = env::var("CUDA_VISIBLE_DEVICES") else {
        return Ok(cards.into_iter().map(|(name, free, _)| (name, free)).collect());
    };
    // CUDA reads the list up to the first item that names no card.
    let named = |item: &str| match item.parse::<usize>() {
        Ok(number) => cards.get(number),
        Err(_) => cards.iter().find(|(.., uuid)| !item.is_empty() && uuid.starts_with(item)),
    };
    Ok(visible.split(',').map(str::trim).map_while(named).map(|(name, free, _)| (name.clone(), *free)).collect())
}

/// Linux's driver has these in files. A processor's own graphics have too little memory to count.
fn amd_cards() -> Vec<(String, f64)> {
    /// The one whose figures the catalogue has, by its number on the bus.
    const NAVI_31: &str = "0x744c";
    let mut cards = Vec::new();
    for number in 0..16 {
        let read = |file: &str| system_file(&format!("/sys/class/drm/card{number}/device/{file}"));
        let bytes = |file: &str| read(file).trim().parse::<f64>().unwrap_or(0.0);
        if bytes("mem_info_vram_total") > 4096.0 * MIB {
            let name = if read("device").trim() == NAVI_31 { "Radeon RX 7900 XTX" } else { "Radeon" };
            cards.push((name.to_owned(), bytes("mem_info_vram_total") - bytes("mem_info_vram_used")));
        }
    }
    cards
}

/// Unless it is told otherwise, CUDA gives the number 0 to the card that it thinks the quickest.
fn put_fastest_first(cards: &mut [Card]) {
    if env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID")
        || env::var_os("CUDA_VISIBLE_DEVICES").is_some()
    {
        return;
    }
    cards.sort_by(|a, b| b.part.flops().total_cmp(&a.part.flops()));
}
