//! Chooses the next multipliers by cutting planes.
//!
//! Each answer so far caps the bound that any multipliers can give, since the bound is the cost of the best answer. The
//! next multipliers are those at which the lowest cap is highest. Any multipliers give a true bound, so this need not
//! be exact.

/// Entries of the scaled table that are smaller than this count as zero.
const EPSILON: f64 = 1e-11;
/// The tables have some tens of rows. One that takes more pivots than this is cycling, and its present answer will do.
const MAX_PIVOTS: usize = 200;

/// An answer's relaxed cost: `base`, plus each multiplier times the answer's excess over that budget.
pub(crate) struct Plane {
    pub base: f64,
    pub excess: Vec<f64>,
}

impl Plane {
    fn at(&self, multipliers: &[f64]) -> f64 {
        self.base + dot(&self.excess, multipliers)
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The highest point under some planes.
pub(crate) struct Peak {
    pub multipliers: Vec<f64>,
    /// The most that the bound can be there.
    pub height: f64,
}

/// The best multipliers, with each between its `low` and its `high`.
pub(crate) fn highest_point(planes: &[Plane], low: &[f64], high: &[f64]) -> Peak {
    // This is a linear program. Its variables are each multiplier's way from `low` to `high`, as a share, and last the
    // height over the lowest plane at `low`. All zeros is then a feasible start.
    let count = low.len();
    let floor = planes.iter().map(|plane| plane.at(low)).fold(f64::INFINITY, f64::min);
    let slopes = |plane: &Plane| -> Vec<f64> { (0..count).map(|k| plane.excess[k] * (high[k] - low[k])).collect() };
    let scale = planes.iter().flat_map(slopes).map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);

    let mut rows: Vec<Vec<f64>> = Vec::new();
    // The height is under each plane.
    for plane in planes {
        let headroom = (plane.at(low) - floor) / scale;
        rows.push(slopes(plane).into_iter().map(|slope| -slope / scale).chain([1.0, headroom]).collect());
    }
    // Each share is at most one.
    for share in 0..count {
        rows.push((0..count).map(|column| f64::from(column == share)).chain([0.0, 1.0]).collect());
    }
    // The objective is the height.
    rows.push(std::iter::repeat_n(0.0, count).chain([-1.0, 0.0]).collect());

    let (values, height) = maximise(rows);
    let multipliers = (0..count).map(|k| low[k] + values[k].clamp(0.0, 1.0) * (high[k] - low[k])).collect();
    Peak { multipliers, height: floor + height * scale }
}

/// Multipliers may move only so far from the best in one round. This doubles the reach of each that went to its edge.
pub(crate) fn widen(reach: &mut [f64], new: &[f64], old: &[f64]) {
    const AT_EDGE: f64 = 0.99;
    for ((reach, new), old) in reach.iter_mut().zip(new).zip(old) {
        if (new - old).abs() > AT_EDGE * *reach {
            *reach *= 2.0;
        }
    }
}

/// The simplex method on a dense table. Each row is a constraint with its limit in the last column, and the last row is
/// the objective, negated. Gives the value of each variable, and that of the objective.
fn maximise(mut rows: Vec<Vec<f64>>) -> (Vec<f64>, f64) {
    let objective = rows.len() - 1;
    let limit = rows[objective].len() - 1;
    // The variable that each column and each row stands for. `None` is the slack of a constraint.
    let mut in_column: Vec<Option<usize>> = (0..limit).map(Some).collect();
    let mut in_row = vec![None; objective];
    for _ in 0..MAX_PIVOTS {
        let gains = &rows[objective];
        let improving = (0..limit).filter(|&column| gains[column] < -EPSILON);
        let Some(column) = improving.min_by(|&a, &b| gains[a].total_cmp(&gains[b])) else { break };
        let ratio = |row: usize| rows[row][limit] / rows[row][column];
        let binding = (0..objective).filter(|&row| rows[row][column] > EPSILON);
        let Some(row) = binding.min_by(|&a, &b| ratio(a).total_cmp(&ratio(b))) else { break };
        pivot(&mut rows, row, column);
        std::mem::swap(&mut in_row[row], &mut in_column[column]);
    }
    let mut values = vec![0.0; limit];
    for (row, variable) in in_row.into_iter().enumerate() {
        if let Some(variable) = variable {
            values[variable] = rows[row][limit];
        }
    }
    (values, rows[objective][limit])
}

fn pivot(rows: &mut [Vec<f64>], row: usize, column: usize) {
    // The chosen row is taken out of the table while the others change, and leaves an empty one behind.
    let mut chosen = std::mem::take(&mut rows[row]);
    let pivot = std::mem::replace(&mut chosen[column], 1.0);
    for entry in &mut chosen {
        *entry /= pivot;
    }
    for other in rows.iter_mut().filter(|other| !other.is_empty()) {
        let factor = std::mem::take(&mut other[column]);
        for (entry, chosen) in other.iter_mut().zip(&chosen) {
            *entry -= factor * chosen;
        }
    }
    rows[row] = chosen;
}
