//! `test_categories.yaml`, which defines categories by patterns on names.
//!
//! hipDNN's dialect has regular expressions and nested tiers. That of MIOpen and rocBLAS has globs and time limits.

use std::path::Path;
use std::time::Duration;

use kernelproof_input::{Place, Problem};
use kernelproof_ops::{Tier, unknown};
use regex_lite::RegexBuilder;
use wildmatch::WildMatch;

use crate::yaml::{Entry, Node, Shape};

const WRAPPER: &str = "test_categories";
/// Each with the built-in sweep that goes with it.
const TIERS: [(&str, Tier); 4] =
    [("quick", Tier::Quick), ("standard", Tier::Standard), ("comprehensive", Tier::Standard), ("full", Tier::Nightly)];
const GLOB_KEYS: [&str; 5] = ["exclude_gpu", "execution_settings", "exclude_windows", "exclude_linux", "extra_args"];
const REGEX_KEYS: [&str; 3] = ["general_exclude", "test_labels", "exclude_tests"];
const HOST_EXCLUDE: &str = if cfg!(windows) { "exclude_windows" } else { "exclude_linux" };
const GPU_LABEL: &str = "ex_gpu_";
const DEFAULT_SECONDS: f64 = 300.0;

pub fn is_category_file(path: &Path, text: &str) -> bool {
    path.file_stem().is_some_and(|stem| stem == WRAPPER)
        || text.lines().any(|line| line.strip_prefix(WRAPPER).is_some_and(|rest| rest.starts_with(':')))
}

fn entries(node: &Node) -> &[Entry] {
    if let Shape::Map(entries) = node.shape() { entries } else { &[] }
}

fn get<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    entries(node).iter().find(|entry| entry.key == key).map(|entry| &entry.value)
}

fn items(node: Option<&Node>) -> Vec<&Node> {
    match node.map(|node| (node, node.shape())) {
        None | Some((_, Shape::Empty)) => Vec::new(),
        Some((_, Shape::List(list))) => list.iter().flat_map(|item| items(Some(item))).collect(),
        Some((node, _)) => vec![node],
    }
}

fn labels(node: &Node, key: &str) -> Vec<String> {
    items(get(node, key)).iter().filter_map(|label| label.text("").ok()).map(str::to_lowercase).collect()
}

/// A category may be only its list of patterns.
fn patterns_of(category: &Node) -> Vec<&Node> {
    items(if let Shape::List(_) = category.shape() { Some(category) } else { get(category, "test_patterns") })
}

/// No file says which dialect it is in. Its keys tell, or else a `*` that no regular expression would have.
fn has_globs(root: &Node, categories: &[&Entry]) -> bool {
    let nodes = || categories.iter().map(|category| &category.value).chain([root]);
    let has_any = |keys: &[&str]| nodes().any(|node| keys.iter().any(|key| get(node, key).is_some()));
    let is_glob = |text: &str| text.match_indices('*').any(|(at, _)| !text[..at].ends_with(['.', ']', ')']));
    let mut patterns = nodes().flat_map(|node| [patterns_of(node), items(get(node, "exclude"))].concat());
    has_any(&GLOB_KEYS) || (!has_any(&REGEX_KEYS) && patterns.any(|node| node.text("").is_ok_and(is_glob)))
}

type Pattern = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// With `folds`, it is for names in lower case.
fn compile(node: &Node, is_glob: bool, folds: bool) -> Result<Pattern, Problem> {
    let text = node.text("a pattern")?;
    if is_glob {
        let glob = WildMatch::new(&if folds { text.to_lowercase() } else { text.into() });
        return Ok(Box::new(move |name| glob.matches(name)));
    }
    let regex = RegexBuilder::new(&format!("^(?:{text})$")).case_insensitive(folds).build();
    let regex = regex.map_err(|error| node.place.problem(format!("`{text}` is no regular expression: {error}")))?;
    Ok(Box::new(move |name| regex.is_match(name)))
}

struct Category {
    included: Vec<Pattern>,
    /// It also takes the cases that a suite puts in one of these.
    test_labels: Vec<String>,
    excluded: Vec<Pattern>,
}

/// The categories of a file that `--category` selects.
pub struct Chosen {
    categories: Vec<Category>,
    pub sweep: Tier,
    pub time_limit: Option<Duration>,
}

impl Chosen {
    /// `names` are categories or labels, in lower case; by default `quick`.
    pub fn read(root: &Node, names: &[String], folds: bool) -> Result<Self, Problem> {
        let all = get(root, WRAPPER).unwrap_or(root).entries("categories, as in `quick: {test_patterns: [...]}`")?;
        let all = Vec::from_iter(
            all.iter().filter(|entry| !GLOB_KEYS.iter().chain(&REGEX_KEYS).any(|&key| key == entry.key)),
        );
        let is_glob = has_globs(root, &all);
        let (gpus, mut names): (Vec<&str>, Vec<_>) =
            names.iter().map(String::as_str).partition(|name| name.starts_with(GPU_LABEL));
        names.extend(names.is_empty().then_some(TIERS[0].0));
        let tier = |name: &str| TIERS.iter().position(|tier| tier.0 == name);
        let labels_of = |category: &Entry| {
            let later = tier(&category.key).filter(|_| !is_glob).map_or(&[][..], |tier| &TIERS[tier..]);
            let nested = later.iter().map(|tier| tier.0.to_owned());
            Vec::from_iter(labels(&category.value, "labels").into_iter().chain(nested).chain([category.key.clone()]))
        };
        let mut known = Vec::from_iter(all.iter().flat_map(|category| labels_of(category)));
        known.sort();
        known.dedup();
        if let Some(name) = names.iter().find(|&name| !known.iter().any(|label| label == name)) {
            return Err(Place::CommandLine.problem(format!("--category: {}", unknown("category", name, &known))));
        }
        let sweep = names.iter().filter_map(|name| tier(name)).max().map_or(Tier::Quick, |tier| TIERS[tier].1);
        let (mut categories, mut seconds) = (Vec::new(), 0.0);
        for category in
            all.iter().filter(|category| labels_of(category).iter().any(|label| names.contains(&label.as_str())))
        {
            let (node, keys) =
                (&category.value, if is_glob { &["exclude", HOST_EXCLUDE][..] } else { &["exclude_tests"] });
            let excluded =
                keys.iter().flat_map(|key| items(get(node, key))).chain(gpu_exclusions(root, &category.key, &gpus));
            let compiled = |nodes: Vec<&Node>| {
                nodes.into_iter().map(|node| compile(node, is_glob, folds)).collect::<Result<_, _>>()
            };
            let (included, excluded) = (compiled(patterns_of(node))?, compiled(excluded.collect())?);
            categories.push(Category { included, test_labels: labels(node, "test_labels"), excluded });
            seconds += if is_glob { seconds_for(root, &category.key)? } else { 0.0 };
        }
        Ok(Self { categories, sweep, time_limit: Duration::try_from_secs_f64(seconds).ok().filter(|_| is_glob) })
    }

    /// `names` are those of one case, and `own` the categories that its suite gives it.
    pub fn admits(&self, names: &[impl AsRef<str>], own: &[impl AsRef<str>]) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|matches| names.iter().any(|name| matches(name.as_ref())));
        self.categories.iter().any(|category| {
            let is_labelled =
                category.test_labels.iter().any(|label| own.iter().any(|own| own.as_ref().eq_ignore_ascii_case(label)));
            (is_labelled || any(&category.included)) && !any(&category.excluded)
        })
    }
}

/// The patterns that the entries for the GPUs in `gpus` withhold from a category. A final `X` covers a family.
fn gpu_exclusions<'a>(root: &'a Node, category: &str, gpus: &[&str]) -> Vec<&'a Node> {
    let applies = |entry: &&Entry| {
        let arch = entry.key.trim_start_matches("exclude_gpu_");
        let covers = |gpu: &str| gpu == arch || arch.strip_suffix('x').is_some_and(|family| gpu.starts_with(family));
        gpus.iter().any(|label| covers(&label[GPU_LABEL.len()..]))
            && labels(&entry.value, "labels").iter().any(|label| label == category)
    };
    get(root, "exclude_gpu")
        .map_or(&[][..], entries)
        .iter()
        .filter(applies)
        .flat_map(|entry| patterns_of(&entry.value))
        .collect()
}

fn seconds_for(root: &Node, category: &str) -> Result<f64, Problem> {
    let setting = |key| get(get(root, "execution_settings")?, key);
    let number = |node: Option<&Node>, default| {
        let Some(node) = node else { return Ok(default) };
        let wanted = "a positive number";
        node.text(wanted)?.parse().ok().filter(|&number: &f64| number > 0.0).ok_or_else(|| node.unexpected(wanted))
    };
    let own = setting("category_timeouts").and_then(|timeouts| get(timeouts, category));
    Ok(number(own.or(setting("default_timeout")), DEFAULT_SECONDS)? * number(setting("timeout_multiplier"), 1.0)?)
}
