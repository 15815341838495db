//! Runs whole searches side by side.

use std::sync::Mutex;

/// As much as a process's main thread usually has, since a job reads and prices a program too.
const STACK_BYTES: usize = 8 << 20;

/// Gives the results in the order of the jobs.
///
/// Each worker gets a pool of its own. In a shared one, a search that waits would take up another job while its clock
/// runs.
pub fn in_parallel<T: Send, R: Send>(jobs: Vec<T>, run: impl Fn(T) -> R + Sync) -> Vec<R> {
    let workers = rayon::current_num_threads().min(jobs.len()).max(1);
    let threads = rayon::current_num_threads() / workers;
    let jobs = Mutex::new(jobs.into_iter().enumerate());
    let next_job = || jobs.lock().expect("no job runs under this lock").next();
    let results = Mutex::new(Vec::new());
    let work = || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.build().expect("a thread can be started");
        while let Some((position, job)) = next_job() {
            let result = pool.install(|| run(job));
            results.lock().expect("no job runs under this lock").push((position, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(work);
        }
    });
    let mut results = results.into_inner().expect("no job runs under this lock");
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
