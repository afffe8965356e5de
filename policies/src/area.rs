//! The area bound: how soon work could end if it could be split freely among device classes.
//!
//! This is a linear program with a variable for each operation and class, but it is solved with a
//! basis of only one row a class. A column is a whole assignment of operations to classes, and
//! the program finds the mix of assignments that gets through the work most often in unit time.
//! The best column to add is the assignment that is cheapest at the current prices (Dantzig and
//! Wolfe's column generation), so a step is linear in the number of operations.

const TOLERANCE: f64 = 1e-10;
const STEPS_PER_CLASS: usize = 400;

/// The least time in which some work fits, with the split that achieves it and its dual prices.
#[derive(Clone, Debug)]
pub struct AreaBound {
    time: f64,
    prices: Vec<f64>,
    shares: Vec<f64>,
}

impl AreaBound {
    /// Finds the least time for which the work can be split with no class busy for longer than
    /// that time its `workers`.
    ///
    /// `work` has a row for each operation and a column for each class: the time that all of the
    /// operation's tasks would take one worker of that class, or infinity if it cannot run them.
    /// Operations that no class with workers can run are left out.
    ///
    /// ```
    /// // Two cores and a GPU. The first operation is ten times faster on the GPU.
    /// let area = hetra_policies::AreaBound::solve(&[2.0, 1.0], &[10.0, 1.0, 2.0, 2.0]);
    /// assert!((area.time() - 1.0).abs() < 1e-9);
    /// assert!(area.shares(0)[1] > 0.999 && area.shares(1)[0] > 0.999);
    /// ```
    pub fn solve(workers: &[f64], work: &[f64]) -> Self {
        let classes = workers.len();
        let mut bound =
            Self { time: 0.0, prices: vec![0.0; classes], shares: vec![0.0; work.len()] };
        let mut program = Program { workers, work, unit: 1.0 };
        let mut load = vec![0.0; classes];
        program.unit = program.load_at(&vec![1.0; classes], &mut load);
        if !program.unit.is_normal() {
            return bound;
        }

        let mut basis = Basis::new(classes);
        let mut prices = vec![1.0; classes];
        for _ in 0..STEPS_PER_CLASS * classes {
            if let Some(class) = prices.iter().position(|&price| price < -TOLERANCE) {
                load.fill(0.0);
                load[class] = 1.0;
                basis.enter(&load, None);
            } else {
                prices.iter_mut().for_each(|price| *price = price.max(0.0));
                // Any prices prove a bound, so stopping early could only make it looser.
                let (cost, total) =
                    (program.load_at(&prices, &mut load), prices.iter().sum::<f64>());
                if cost / total * program.unit >= bound.time {
                    bound.time = cost / total * program.unit;
                    for ((kept, price), &count) in bound.prices.iter_mut().zip(&prices).zip(workers)
                    {
                        *kept = if count > 0.0 { price / total / count } else { f64::INFINITY };
                    }
                }
                if cost >= 1.0 - TOLERANCE && basis.rate() > 0.0 {
                    break;
                }
                basis.enter(&load, Some(&prices));
            }
            basis.prices(&mut prices);
        }

        for (prices, rate) in basis.assignments() {
            let share = rate / basis.rate();
            for (operation, class, _) in program.assignment(prices) {
                bound.shares[operation * classes + class] += share;
            }
        }
        bound
    }

    /// The bound, in the unit of the work.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// By class, how much the bound would grow with one more unit of work that only it can do.
    ///
    /// An operation belongs where its time times this price is least. The price is zero for a
    /// class with time to spare, and infinite for one with no workers.
    pub fn prices(&self) -> &[f64] {
        &self.prices
    }

    /// By class, the fraction of an operation's work that it should do.
    pub fn shares(&self, operation: usize) -> &[f64] {
        &self.shares[operation * self.prices.len()..][..self.prices.len()]
    }
}

struct Program<'a> {
    workers: &'a [f64],
    work: &'a [f64],
    /// A time near the answer, which keeps the basis near 1.
    unit: f64,
}

impl Program<'_> {
    /// Each operation, the class on which it is cheapest, and how long it keeps that class busy.
    fn assignment(&self, prices: &[f64]) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = self.work.chunks_exact(self.workers.len().max(1));
        rows.enumerate().filter_map(move |(operation, row)| {
            let busy = row.iter().zip(self.workers).map(|(work, workers)| work / workers);
            let options = busy.enumerate().filter(|(_, busy)| busy.is_finite());
            let cost = |&(class, busy): &(usize, f64)| (prices[class] * busy, busy);
            let (class, busy) = options.reduce(|a, b| if cost(&b) < cost(&a) { b } else { a })?;
            Some((operation, class, busy))
        })
    }

    /// Sets `load` to that of the cheapest assignment, and returns its cost.
    fn load_at(&self, prices: &[f64], load: &mut [f64]) -> f64 {
        load.fill(0.0);
        self.assignment(prices).for_each(|(_, class, busy)| load[class] += busy);
        load.iter_mut().for_each(|load| *load /= self.unit);
        dot(load, prices)
    }
}

/// The simplex method's state for: maximise the sum of the assignments' rates, with no class busy
/// for more than unit time.
struct Basis {
    rows: Vec<Row>,
}

struct Row {
    inverse: Vec<f64>,
    level: f64,
    /// The prices that give this row's assignment, or `None` if it stands for a class's idle time.
    prices: Option<Vec<f64>>,
}

impl Basis {
    fn new(classes: usize) -> Self {
        let row = |class| {
            let inverse = (0..classes).map(|column| f64::from(column == class)).collect();
            Row { inverse, level: 1.0, prices: None }
        };
        Self { rows: (0..classes).map(row).collect() }
    }

    fn enter(&mut self, column: &[f64], prices: Option<&[f64]>) {
        let steps: Vec<_> = self.rows.iter().map(|row| dot(&row.inverse, column)).collect();
        let room = |&row: &usize| self.rows[row].level / steps[row];
        let limiting = (0..steps.len()).filter(|&row| steps[row] > TOLERANCE);
        let Some(leaving) = limiting.min_by(|a, b| room(a).total_cmp(&room(b))) else { return };
        let pivot = Row {
            inverse: self.rows[leaving].inverse.iter().map(|x| x / steps[leaving]).collect(),
            level: room(&leaving),
            prices: prices.map(<[f64]>::to_vec),
        };
        for (row, step) in self.rows.iter_mut().zip(steps) {
            row.level = (row.level - step * pivot.level).max(0.0);
            row.inverse.iter_mut().zip(&pivot.inverse).for_each(|(x, pivot)| *x -= step * pivot);
        }
        self.rows[leaving] = pivot;
    }

    fn prices(&self, prices: &mut [f64]) {
        prices.fill(0.0);
        for row in self.rows.iter().filter(|row| row.prices.is_some()) {
            prices.iter_mut().zip(&row.inverse).for_each(|(price, x)| *price += x);
        }
    }

    fn assignments(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.rows.iter().filter_map(|row| Some((row.prices.as_deref()?, row.level)))
    }

    fn rate(&self) -> f64 {
        self.assignments().map(|(_, rate)| rate).sum()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use microlp::{ComparisonOp, OptimizationDirection, Problem};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn random_work(seed: u64, operations: usize, classes: usize) -> (Vec<f64>, Vec<f64>) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let workers = (0..classes).map(|_| random.random_range(1..20).into()).collect();
        let work = (0..operations * classes).map(|cell| match random.random_range(0..5) {
            0 if cell % classes > 0 => f64::INFINITY,
            1 => 1.0,
            _ => random.random_range(-4.0..4.0_f64).exp(),
        });
        let work = work.collect();
        (workers, work)
    }

    fn by_general_solver(workers: &[f64], work: &[f64]) -> f64 {
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        let time = problem.add_var(1.0, (0.0, f64::INFINITY));
        let mut loads: Vec<_> = workers.iter().map(|count| vec![(time, -count)]).collect();
        for row in work.chunks(workers.len()) {
            let mut shares = Vec::new();
            for (class, &work) in row.iter().enumerate().filter(|(_, work)| work.is_finite()) {
                let share = problem.add_var(0.0, (0.0, 1.0));
                shares.push((share, 1.0));
                loads[class].push((share, work));
            }
            problem.add_constraint(shares, ComparisonOp::Eq, 1.0);
        }
        loads.into_iter().for_each(|load| _ = problem.add_constraint(load, ComparisonOp::Le, 0.0));
        problem.solve().unwrap().solution().unwrap().objective()
    }

    /// The shares fit in the time and the prices prove it, so both are optimal.
    fn assert_optimal(area: &AreaBound, workers: &[f64], work: &[f64], tolerance: f64) {
        let (mut busy, mut proved) = (vec![0.0; workers.len()], 0.0);
        for (operation, row) in work.chunks(workers.len()).enumerate() {
            assert!((area.shares(operation).iter().sum::<f64>() - 1.0).abs() < 1e-9);
            for (class, share) in area.shares(operation).iter().enumerate() {
                busy[class] += if *share > 0.0 { share * row[class] / workers[class] } else { 0.0 };
            }
            proved += row.iter().zip(area.prices()).map(|(a, b)| a * b).fold(f64::MAX, f64::min);
        }
        assert!(busy.iter().all(|busy| busy / area.time() < 1.0 + tolerance), "{busy:?}");
        assert!((proved / area.time() - 1.0).abs() < 1e-9);
    }

    #[test]
    fn it_agrees_with_a_general_solver() {
        for seed in 0..600 {
            let (workers, work) = random_work(seed, 1 + seed as usize % 23, 1 + seed as usize % 6);
            let area = AreaBound::solve(&workers, &work);
            assert!(
                (area.time() / by_general_solver(&workers, &work) - 1.0).abs() < 1e-7,
                "{seed}"
            );
            assert_optimal(&area, &workers, &work, 1e-7);
        }
    }

    #[test]
    fn it_solves_thousands_of_operations_and_many_classes() {
        for (operations, classes, tolerance) in
            [(20_000, 3, 1e-7), (2000, 8, 1e-7), (100, 32, 1e-3)]
        {
            let (workers, work) = random_work(1, operations, classes);
            assert_optimal(&AreaBound::solve(&workers, &work), &workers, &work, tolerance);
        }
    }

    #[test]
    fn no_work_and_no_workers_are_allowed() {
        assert_eq!(AreaBound::solve(&[1.0], &[]).time(), 0.0);
        assert_eq!(AreaBound::solve(&[1.0], &[0.0]).time(), 0.0);
        let area = AreaBound::solve(&[2.0, 0.0], &[8.0, 1.0, f64::INFINITY, 1.0]);
        assert_eq!((area.time(), area.shares(0)), (4.0, &[1.0, 0.0][..]));
    }
}
