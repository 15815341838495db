//! Chooses the next prices by cutting planes: each answer so far caps the bound that any prices can give, and the
//! next prices are those at which the lowest cap is highest. Any prices give a true bound, so this need not be exact.

const EPSILON: f64 = 1e-11;
const MAX_PIVOTS: usize = 200;

/// An answer's priced cost: `base`, plus each price times the answer's excess over that budget.
pub struct Plane {
    pub base: f64,
    pub excess: Vec<f64>,
}

impl Plane {
    pub fn at(&self, prices: &[f64]) -> f64 {
        self.base + self.excess.iter().zip(prices).map(|(excess, price)| excess * price).sum::<f64>()
    }
}

/// The best prices between `low` and `high`, and the most that the bound can be there.
pub fn best_prices(planes: &[Plane], low: &[f64], high: &[f64]) -> (Vec<f64>, f64) {
    // The simplex method on a dense table. The columns are each price's way from `low` to `high`, as a share, and the
    // height over the lowest plane at `low`. All zeros is then a feasible start.
    let count = low.len();
    let floor = planes.iter().map(|plane| plane.at(low)).fold(f64::INFINITY, f64::min);
    let slopes =
        |plane: &Plane| (0..count).map(|price| plane.excess[price] * (high[price] - low[price])).collect::<Vec<_>>();
    let scale = planes.iter().flat_map(slopes).map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
    let plane_row = |plane: &Plane| {
        slopes(plane).into_iter().map(|slope| -slope / scale).chain([1.0, (plane.at(low) - floor) / scale]).collect()
    };
    let box_row = |price: usize| (0..count).map(|column| f64::from(column == price)).chain([0.0, 1.0]).collect();
    let objective = (0..count).map(|_| 0.0).chain([-1.0, 0.0]).collect();
    let mut rows: Vec<Vec<f64>> =
        planes.iter().map(plane_row).chain((0..count).map(box_row)).chain([objective]).collect();
    let last = rows.len() - 1;
    let value = count + 1;
    // The price that each column or row stands for, if any.
    let mut in_column: Vec<Option<usize>> = (0..count).map(Some).chain([None]).collect();
    let mut in_row = vec![None; last];
    for _ in 0..MAX_PIVOTS {
        let Some(column) = (0..value)
            .filter(|&column| rows[last][column] < -EPSILON)
            .min_by(|&a, &b| rows[last][a].total_cmp(&rows[last][b]))
        else {
            break;
        };
        let ratio = |row: usize| rows[row][value] / rows[row][column];
        let Some(row) =
            (0..last).filter(|&row| rows[row][column] > EPSILON).min_by(|&a, &b| ratio(a).total_cmp(&ratio(b)))
        else {
            break;
        };
        pivot(&mut rows, row, column);
        std::mem::swap(&mut in_row[row], &mut in_column[column]);
    }
    let mut prices = low.to_vec();
    for (row, price) in in_row.into_iter().enumerate().filter_map(|(row, price)| Some((row, price?))) {
        prices[price] += rows[row][value].clamp(0.0, 1.0) * (high[price] - low[price]);
    }
    (prices, floor + rows[last][value] * scale)
}

fn pivot(rows: &mut [Vec<f64>], row: usize, column: usize) {
    let mut chosen = std::mem::take(&mut rows[row]);
    let pivot = std::mem::replace(&mut chosen[column], 1.0);
    for entry in chosen.iter_mut() {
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
