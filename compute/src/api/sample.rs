//! Finds the keys that cut a job's map output into equal ranges, by running its mappers on a little of the input.

use std::sync::Arc;

use anyhow::Result;

use crate::runtime::run_in_parallel;
use crate::runtime::{JobSpec, Phase, Split, Storage, Task, setting};
use crate::shipping::lay_out;

const KEYS_PER_PLACE: usize = 256;
const PLACES_PER_REDUCER: usize = 4;
const PLACES: std::ops::RangeInclusive<usize> = 16..=512;
const PLACE_BYTES: u64 = 32 << 10;
const MAX_PLACES_TO_CHOOSE_FROM: u64 = 4096;
/// A prefix of a key cuts almost as well as the key.
const MAX_KEY: usize = 512;
/// Reading a place is mostly waiting.
const THREADS: usize = 4;

type Keys = Vec<Vec<u8>>;

/// The first keys that one map emits.
#[derive(Default)]
pub(super) struct Sample(pub Keys);

/// Stops a map once its sample is full.
#[derive(Debug, thiserror::Error)]
#[error("the sample is full")]
pub(super) struct Full;

impl Sample {
    pub fn add(&mut self, key: &[u8]) -> Result<()> {
        if self.0.len() == KEYS_PER_PLACE {
            return Err(Full.into());
        }
        self.0.push(key[..key.len().min(MAX_KEY)].to_vec());
        Ok(())
    }
}

/// What sampling needs of a job's maps.
pub(super) trait Sampled: Sync {
    fn splits(&self, spec: &JobSpec, storage: &dyn Storage) -> Result<Vec<Split>>;
    fn sample(&self, task: &Task, split: &Split) -> Result<Sample>;
}

/// One fewer than the reducers, in order, unless there are no keys at all.
pub(super) fn cut_points(
    maps: &dyn Sampled,
    splits: &[Split],
    spec: &JobSpec,
    storage: &Arc<dyn Storage>,
) -> Result<Keys> {
    let reducers = spec.reducers as usize;
    if reducers < 2 {
        return Ok(Vec::new());
    }
    // Small splits from all over the input also serve one that is sorted already.
    let total: u64 = splits.iter().map(|split| split.len).sum();
    let mut finely_cut = spec.clone();
    finely_cut.config.remove(setting::SPLIT_MIN);
    finely_cut.config.set(setting::SPLIT_MAX, PLACE_BYTES.max(total / MAX_PLACES_TO_CHOOSE_FROM));
    let samples = sample(maps, &maps.splits(&finely_cut, &**storage)?, spec, storage)?;
    let are_sparse = 2 * samples.iter().filter(|keys| keys.is_empty()).count() > samples.len();
    let mut keys = samples.concat();
    if are_sparse || keys.len() < KEYS_PER_PLACE {
        // Few small splits hold the start of a large record or of a compressed block.
        keys.extend(sample(maps, splits, spec, storage)?.concat());
    }
    keys.sort_unstable();
    Ok((1..reducers).filter_map(|cut| keys.get(cut * keys.len() / reducers).cloned()).collect())
}

fn sample(maps: &dyn Sampled, splits: &[Split], spec: &JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Keys>> {
    let dir = tempfile::tempdir()?;
    lay_out(&spec.shipped, &**storage, dir.path())?;
    let spec = Arc::new(spec.clone());
    let places = (PLACES_PER_REDUCER * spec.reducers as usize).clamp(*PLACES.start(), *PLACES.end()).min(splits.len());
    let samples = run_in_parallel(places, THREADS, |place| {
        let index = (2 * place + 1) * splits.len() / (2 * places);
        let task = Task {
            spec: spec.clone(),
            job_id: "job_sample_0000".to_owned(),
            phase: Phase::Map,
            index: index as u32,
            attempt: 0,
            storage: storage.clone(),
            work_dir: dir.path().into(),
            scratch_dir: dir.path().into(),
            // No file can be created under this name, so a mapper's side files cannot leak out of a sample.
            output_dir: "\0".to_owned(),
            reporter: Arc::default(),
        };
        maps.sample(&task, &splits[index]).map_err(|error| error.context(format!("cannot sample {}", splits[index])))
    })?;
    Ok(samples.into_iter().map(|sample| sample.0).collect())
}
