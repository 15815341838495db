//! Dense tables addressed by typed indices, so that one kind of index cannot stand for another.
//!
//! This crate is a part of [opplace](https://docs.rs/opplace), whose API is the one to use.

mod seeds;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

pub use self::seeds::seeds;

/// A typed position in a table.
pub trait Id: Copy {
    /// The id of the entry at `index`.
    fn new(index: usize) -> Self;

    /// The position of the entry, counted from zero.
    fn index(self) -> usize;
}

impl Id for usize {
    fn new(index: usize) -> Self {
        index
    }

    fn index(self) -> usize {
        self
    }
}

/// Declares a 32-bit [`Id`]. The readers' size limits keep every table well below that.
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $crate::Id for $name {
            fn new(index: usize) -> Self {
                debug_assert!(u32::try_from(index).is_ok());
                Self(index as u32)
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// The ids of a range of positions.
pub fn ids<I: Id>(range: Range<usize>) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
    range.map(I::new)
}

/// A vector indexed by `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    /// A vector of `len` copies of `value`.
    pub fn filled(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        Self(vec![value; len], PhantomData)
    }

    /// Appends a value, and gives its id.
    pub fn push(&mut self, value: T) -> I {
        self.0.push(value);
        I::new(self.0.len() - 1)
    }

    /// The id that the next value to be pushed will get.
    pub fn next_id(&self) -> I {
        I::new(self.0.len())
    }

    /// Makes room for so many more values.
    pub fn reserve(&mut self, additional: usize) {
        self.0.reserve(additional);
    }

    /// A copy with room for `additional` more entries.
    pub fn copy_with_room(&self, additional: usize) -> Self
    where
        T: Clone,
    {
        let mut items = Vec::with_capacity(self.0.len() + additional);
        items.extend_from_slice(&self.0);
        Self(items, PhantomData)
    }

    /// Every id, in order. The iterator does not borrow the vector, which may be changed on the way.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        ids(0..self.0.len())
    }

    /// Every value with its id, in order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.ids().zip(&self.0)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<It: IntoIterator<Item = T>>(items: It) -> Self {
        Self(items.into_iter().collect(), PhantomData)
    }
}

impl<'a, I, T> IntoIterator for &'a IdVec<I, T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}

/// One list per id, all in a single allocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Lists<I, T> {
    /// Where each list starts among the items, and at last where the final one ends.
    starts: Vec<u32>,
    items: Vec<T>,
    id: PhantomData<I>,
}

impl<I: Id, T> Lists<I, T> {
    /// No lists yet, but room for so many, with so many items between them.
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let mut empty = Self::default();
        empty.starts.reserve(lists);
        empty.items.reserve(items);
        empty
    }

    /// Sorts `(owner, item)` pairs into `len` lists, each in the order given.
    pub fn from_pairs(len: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self
    where
        T: Copy + Default,
    {
        // This is a counting sort. While the lists are filled, `starts[id + 1]` is the cursor of list `id`. It ends at
        // the start of the next list, which is where it has to be.
        let mut starts = vec![0u32; len + 2];
        for (owner, _) in pairs.clone() {
            starts[owner.index() + 2] += 1;
        }
        for position in 2..starts.len() {
            starts[position] += starts[position - 1];
        }
        let mut items = vec![T::default(); starts[len + 1] as usize];
        for (owner, item) in pairs {
            let cursor = &mut starts[owner.index() + 1];
            items[*cursor as usize] = item;
            *cursor += 1;
        }
        starts.pop();
        Self { starts, items, id: PhantomData }
    }

    /// Appends a list, and gives its id.
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) -> I {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
        I::new(self.starts.len() - 2)
    }

    /// The number of lists, empty ones included.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no lists at all.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every list's id, in order. The iterator does not borrow the lists.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        ids(0..self.len())
    }

    /// Every list with its id, in order.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &[T])> + Clone {
        self.ids().map(|id| (id, &self[id]))
    }

    /// Every `(owner, item)`, list by list.
    pub fn pairs(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.entries().flat_map(|(id, list)| list.iter().map(move |item| (id, item)))
    }

    /// Where a list lies in [`Self::items`], for tables that run parallel to it.
    pub fn range(&self, id: I) -> Range<usize> {
        self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize
    }

    /// The items of all lists, one list after another.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<I: Id + Ord + Default> Lists<I, I> {
    /// Each id after those in its list, and the lowest first where there is a choice. Ids behind a cycle are left out.
    pub fn topological_order(&self) -> Vec<I> {
        let followers = Self::from_pairs(self.len(), self.pairs().map(|(id, &before)| (before, id)));
        let mut waits: IdVec<I, usize> = self.entries().map(|(_, before)| before.len()).collect();
        let mut ready: BinaryHeap<_> = self.ids().filter(|&id| waits[id] == 0).map(Reverse).collect();
        let mut order = Vec::with_capacity(self.len());
        while let Some(Reverse(next)) = ready.pop() {
            order.push(next);
            for &follower in &followers[next] {
                waits[follower] -= 1;
                if waits[follower] == 0 {
                    ready.push(Reverse(follower));
                }
            }
        }
        order
    }
}

impl<I, T> Default for Lists<I, T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T, L: IntoIterator<Item = T>> FromIterator<L> for Lists<I, T> {
    fn from_iter<It: IntoIterator<Item = L>>(lists: It) -> Self {
        let lists = lists.into_iter();
        // Most lists are of an op's inputs or choices, of which there are about three.
        let (count, _) = lists.size_hint();
        let mut all = Self::with_capacity(count, 3 * count);
        for list in lists {
            all.push(list);
        }
        all
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    fn index(&self, id: I) -> &[T] {
        &self.items[self.range(id)]
    }
}

impl<I: Id, T> IndexMut<I> for Lists<I, T> {
    fn index_mut(&mut self, id: I) -> &mut [T] {
        let range = self.range(id);
        &mut self.items[range]
    }
}
