//! How a tensor gets from its producer to its readers, and what that costs.
//!
//! A tensor takes the direct link to a device where there is one, and otherwise goes through the host. [`Router`] is
//! the only code in this crate that knows that rule.
//!
//! Links always carry a tensor's declared type. An op that runs in another inference type has its operands converted,
//! and its results restored, on its own device; between two such ops of one device and scope neither is needed.

use smallvec::SmallVec;

use super::{Choice, Choices, DeviceId, Home, InferenceType, Machine, OpIndex, Problem, ScopeId, Tensor, TensorId};

/// Where, and in which form, a tensor is produced or wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// The device that holds the tensor.
    pub device: DeviceId,
    /// The scope in which the tensor is held in its converted form. `None` for its declared type.
    pub converted: Option<ScopeId>,
}

/// One thing that happens to a tensor between its producer and its readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// It is converted back to its declared type, on the producer's device.
    Restore(DeviceId),
    /// It crosses the link from the first device to the second.
    Hop(DeviceId, DeviceId),
    /// It is converted on a device, for the readers of one scope.
    Convert(DeviceId, ScopeId),
}

/// Finds the hops that take one tensor from its source to several devices, one device at a time.
struct Router<'a> {
    machine: &'a Machine,
    source: DeviceId,
    /// Whether the host needs the tensor, for itself or to pass it on.
    reaches_host: bool,
}

impl<'a> Router<'a> {
    fn new(machine: &'a Machine, source: DeviceId) -> Self {
        Self { machine, source, reaches_host: false }
    }

    /// The device from which `target` gets the tensor. `None` for the source itself, and for the host, whose one hop
    /// may serve many targets and so is only noted in `reaches_host`.
    #[inline]
    fn sender_to(&mut self, target: DeviceId) -> Option<DeviceId> {
        if target == self.source {
            None
        } else if target == self.machine.host {
            self.reaches_host = true;
            None
        } else if self.machine.link(self.source, target).is_some() {
            Some(self.source)
        } else {
            self.reaches_host = true;
            Some(self.machine.host)
        }
    }
}

impl Machine {
    /// Visits the two ends of each hop that takes a tensor from `source` to all of `targets`, which must be distinct.
    #[inline]
    pub(crate) fn hops(
        &self,
        source: DeviceId,
        targets: impl IntoIterator<Item = DeviceId>,
        mut visit: impl FnMut(DeviceId, DeviceId),
    ) {
        let mut router = Router::new(self, source);
        for target in targets {
            if let Some(sender) = router.sender_to(target) {
                visit(sender, target);
            }
        }
        if router.reaches_host {
            visit(source, self.host);
        }
    }
}

impl Problem {
    /// The device on which a tensor starts if it is an input, and ends if it is an output. One that lives
    /// [with its ops](Home::WithItsOps) has no such device before they are placed, and gets the host.
    pub fn home_of(&self, tensor: &Tensor) -> DeviceId {
        match tensor.home {
            Home::Device(device) => device,
            Home::Host | Home::WithItsOps => self.machine.host,
        }
    }

    /// Where the caller has a tensor.
    pub(crate) fn home_site(&self, tensor: &Tensor) -> Site {
        Site { device: self.home_of(tensor), converted: None }
    }

    /// Where an op that makes a choice has a tensor.
    pub(crate) fn site(&self, tensor: &Tensor, op: OpIndex, choice: &Choice) -> Site {
        let wants_float = choice.inference_type == InferenceType::Float;
        let converts = choice.converts && tensor.conversion.is_some_and(|each| each.is_quantized == wants_float);
        Site { device: choice.device, converted: if converts { Some(self.scope_of[op]) } else { None } }
    }

    /// Visits each step that takes a tensor from `source` to all of `targets`, which must be distinct. Routes share
    /// their steps, and each is visited once.
    pub(crate) fn route(&self, tensor: &Tensor, source: Site, targets: &[Site], mut visit: impl FnMut(Step)) {
        let mut router = Router::new(&self.machine, source.device);
        let mut needs_declared_type = tensor.is_handed_on;
        for (position, &target) in targets.iter().enumerate() {
            if target == source {
                continue;
            }
            needs_declared_type = true;
            if let Some(scope) = target.converted {
                visit(Step::Convert(target.device, scope));
            }
            let is_reached =
                tensor.is_at_its_readers() || targets[..position].iter().any(|other| other.device == target.device);
            if !is_reached && let Some(sender) = router.sender_to(target.device) {
                visit(Step::Hop(sender, target.device));
            }
        }
        if router.reaches_host {
            visit(Step::Hop(source.device, self.machine.host));
        }
        if needs_declared_type && source.converted.is_some() {
            visit(Step::Restore(source.device));
        }
    }

    /// The time of a step over all the times that it is taken. Infinite for one that the tensor cannot take.
    #[inline]
    pub fn step_cost(&self, tensor: &Tensor, step: Step) -> f64 {
        let converting = |device: DeviceId| tensor.converted_elements() * self.machine.devices[device].convert;
        match step {
            Step::Restore(device) => tensor.frequency * converting(device),
            Step::Convert(device, scope) => self.scopes[scope].frequency * converting(device),
            Step::Hop(from, to) => match self.machine.link(from, to) {
                Some(link) if !tensor.stays => tensor.frequency * link.time(tensor.moved_bytes()),
                _ => f64::INFINITY,
            },
        }
    }

    /// The time of all the steps of a [route](Self::route).
    pub(crate) fn route_cost(&self, tensor: &Tensor, source: Site, targets: &[Site]) -> f64 {
        let mut cost = 0.0;
        self.route(tensor, source, targets, |step| cost += self.step_cost(tensor, step));
        cost
    }

    /// How long a tensor takes from one device to another, in its declared type.
    pub fn travel_time(&self, tensor: &Tensor, from: DeviceId, to: DeviceId) -> f64 {
        let mut time = 0.0;
        if !tensor.is_at_its_readers() {
            self.machine.hops(from, [to], |from, to| time += self.step_cost(tensor, Step::Hop(from, to)));
        }
        time
    }

    /// Where a tensor is produced, and the distinct sites that want it.
    pub fn sites(&self, id: TensorId, choices: &Choices) -> (Site, SmallVec<[Site; 4]>) {
        let tensor = &self.tensors[id];
        let site = |op: OpIndex| self.site(tensor, op, &choices[op]);
        let mut targets = SmallVec::new();
        if tensor.is_output {
            targets.push(self.home_site(tensor));
        }
        for &reader in &self.readers[id] {
            let target = site(reader);
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        (tensor.producer.map_or(self.home_site(tensor), site), targets)
    }

    /// Visits every step of every tensor, with its time.
    pub fn steps(&self, choices: &Choices, mut visit: impl FnMut(TensorId, Step, f64)) {
        for (id, tensor) in self.tensors.entries() {
            let (source, targets) = self.sites(id, choices);
            self.route(tensor, source, &targets, |step| visit(id, step, self.step_cost(tensor, step)));
        }
    }
}
