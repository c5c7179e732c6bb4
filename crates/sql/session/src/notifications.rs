//! LISTEN and NOTIFY.
//!
//! A transaction puts its notifications into the listeners' inboxes just before it commits, as a
//! parcel that cannot be opened yet. Once the commit is visible it unseals the parcel. An inbox is
//! read up to its first sealed parcel, so a transaction that depended on another is heard after
//! it, though no lock is held across a commit.
//!
//! Whoever began to listen in between may have read the data too early to see that commit, and so
//! gets the parcel too.

use crate::Client;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use unlatch_base::sync::SpinLock;
use unlatch_base::wait::{self, Waker};
use unlatch_types::{Encoding, Oid, Result, SqlError, SqlState};

const MAX_CHANNEL_BYTES: usize = 63;
const MAX_PAYLOAD_BYTES: usize = 7999;
/// A listener that lets so much pile up makes NOTIFY fail.
const MAX_INBOX_BYTES: usize = 256 << 20;
/// What a notification takes in memory besides its texts.
const OVERHEAD_BYTES: usize = 128;

type Inboxes = Arc<Vec<Arc<Inbox>>>;

/// Who listens to each channel of each database.
#[derive(Default)]
pub struct Listeners(SpinLock<FxHashMap<(Oid, Arc<str>), Inboxes>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Notification {
    channel: Arc<str>,
    payload: Arc<str>,
}

struct Parcel {
    sender: u32,
    notifications: Vec<Notification>,
    bytes: usize,
    is_committed: OnceLock<bool>,
}

#[derive(Default)]
struct Inbox(SpinLock<Unread>);

#[derive(Default)]
struct Unread {
    parcels: VecDeque<Arc<Parcel>>,
    bytes: usize,
    /// Set while the connection is idle.
    reader: Option<Waker>,
}

/// What takes effect when the transaction commits.
enum Intent {
    Listen(Arc<str>),
    /// One channel, or all.
    Unlisten(Option<Arc<str>>),
    Notify(Notification),
}

/// A parcel that is in these inboxes, by their addresses.
pub struct Posted {
    parcel: Arc<Parcel>,
    recipients: FxHashMap<usize, Arc<Inbox>>,
}

/// One connection's part.
pub struct Notifications {
    listeners: Arc<Listeners>,
    database: Oid,
    channels: FxHashSet<Arc<str>>,
    inbox: Arc<Inbox>,
    intents: Vec<Intent>,
}

impl Listeners {
    /// How full the fullest inbox is, from 0 to 1.
    pub fn backlog(&self) -> f64 {
        let channels: Vec<_> = self.0.lock().values().cloned().collect();
        let unread = channels.iter().flat_map(|it| it.iter()).map(|inbox| inbox.0.lock().bytes);
        unread.max().unwrap_or(0).min(MAX_INBOX_BYTES) as f64 / MAX_INBOX_BYTES as f64
    }
}

impl Notifications {
    pub fn new(listeners: Arc<Listeners>, database: Oid) -> Self {
        let (channels, inbox, intents) = Default::default();
        Self { listeners, database, channels, inbox, intents }
    }

    #[inline]
    pub fn is_listening(&self) -> bool {
        !self.channels.is_empty()
    }

    pub fn channels(&self) -> Vec<String> {
        let mut names: Vec<_> = self.channels.iter().map(|name| name.to_string()).collect();
        names.sort();
        names
    }

    pub fn listen(&mut self, channel: &str) {
        self.intents.push(Intent::Listen(channel.into()));
    }

    pub fn unlisten(&mut self, channel: Option<&str>) {
        self.intents.push(Intent::Unlisten(channel.map(Into::into)));
    }

    pub fn notify(&mut self, channel: &str, payload: &str) -> Result<()> {
        let problem = match (channel.len(), payload.len()) {
            (0, _) => "channel name cannot be empty",
            (1..=MAX_CHANNEL_BYTES, ..=MAX_PAYLOAD_BYTES) => {
                let notification =
                    Notification { channel: channel.into(), payload: payload.into() };
                self.intents.push(Intent::Notify(notification));
                return Ok(());
            }
            (1..=MAX_CHANNEL_BYTES, _) => "payload string too long",
            _ => "channel name too long",
        };
        Err(SqlError::invalid_parameter(problem))
    }

    pub fn mark(&self) -> usize {
        self.intents.len()
    }

    pub fn rollback_to(&mut self, mark: usize) {
        self.intents.truncate(mark);
    }

    /// Precedes the commit. What it returns must reach [`end_transaction`](Self::end_transaction).
    pub fn post(&mut self, sender: u32) -> Result<Option<Posted>> {
        let mut seen = FxHashSet::default();
        let distinct = self.intents.iter().filter_map(|intent| match intent {
            Intent::Notify(notification) if seen.insert(notification) => Some(notification.clone()),
            _ => None,
        });
        let notifications: Vec<_> = distinct.collect();
        if notifications.is_empty() {
            return Ok(None);
        }
        let bytes = notifications.iter().map(|it| it.payload.len() + OVERHEAD_BYTES).sum();
        let parcel =
            Arc::new(Parcel { sender, notifications, bytes, is_committed: OnceLock::new() });
        let mut posted = Posted { parcel, recipients: FxHashMap::default() };
        if self.distribute(&mut posted) > MAX_INBOX_BYTES {
            let message = "too many notifications in the NOTIFY queue";
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
                .with_hint("A connection that listens must end its transaction and read them."));
        }
        Ok(Some(posted))
    }

    /// A commit must be visible by now, if anything was posted.
    pub fn end_transaction(&mut self, is_committed: bool, posted: Option<Posted>) {
        for intent in std::mem::take(&mut self.intents).into_iter().filter(|_| is_committed) {
            match intent {
                Intent::Listen(channel) => self.join(channel),
                Intent::Unlisten(Some(channel)) => self.leave(channel),
                Intent::Unlisten(None) => self.leave_all(),
                Intent::Notify(_) => {}
            }
        }
        if let Some(mut posted) = posted.filter(|_| is_committed) {
            self.distribute(&mut posted);
            posted.parcel.is_committed.get_or_init(|| true);
        }
    }

    /// Gives the parcel to the listeners that lack it. Returns the most that any had unread.
    fn distribute(&self, Posted { parcel, recipients }: &mut Posted) -> usize {
        let channels: FxHashSet<_> = parcel.notifications.iter().map(|it| &it.channel).collect();
        let mut most_bytes = 0;
        for channel in channels {
            let inboxes = self.listeners.0.lock().get(&(self.database, channel.clone())).cloned();
            for inbox in inboxes.iter().flat_map(|inboxes| inboxes.iter()) {
                if recipients.insert(Arc::as_ptr(inbox).addr(), inbox.clone()).is_none() {
                    let mut unread = inbox.0.lock();
                    most_bytes = most_bytes.max(unread.bytes);
                    unread.bytes += parcel.bytes;
                    unread.parcels.push_back(parcel.clone());
                }
            }
        }
        most_bytes
    }

    fn join(&mut self, channel: Arc<str>) {
        if self.channels.insert(channel.clone()) {
            let mut listeners = self.listeners.0.lock();
            let inboxes = listeners.entry((self.database, channel)).or_default();
            Arc::make_mut(inboxes).push(self.inbox.clone());
        }
    }

    fn leave(&mut self, channel: Arc<str>) {
        if !self.channels.remove(&channel) {
            return;
        }
        let (mut listeners, key) = (self.listeners.0.lock(), (self.database, channel));
        if let Some(inboxes) = listeners.get_mut(&key) {
            Arc::make_mut(inboxes).retain(|inbox| !Arc::ptr_eq(inbox, &self.inbox));
            if inboxes.is_empty() {
                listeners.remove(&key);
            }
        }
        drop(listeners);
        if self.channels.is_empty() {
            self.inbox = Arc::default();
        }
    }

    fn leave_all(&mut self) {
        self.channels.clone().into_iter().for_each(|channel| self.leave(channel));
    }

    /// Buffers what has come. With `wakes`, whatever comes next ends the task's park.
    pub fn deliver(&mut self, wakes: bool, encoding: Encoding, client: &mut dyn Client) {
        let reader = wakes.then(wait::waker);
        let mut unread = self.inbox.0.lock();
        unread.reader = reader;
        let unsealed =
            unread.parcels.iter().take_while(|it| it.is_committed.get().is_some()).count();
        let parcels: Vec<_> = unread.parcels.drain(..unsealed).collect();
        unread.bytes -= parcels.iter().map(|parcel| parcel.bytes).sum::<usize>();
        drop(unread);
        for parcel in parcels.iter().filter(|parcel| parcel.is_committed.get() == Some(&true)) {
            for Notification { channel, payload } in &parcel.notifications {
                if self.channels.contains(channel) {
                    let [channel, payload] =
                        [channel, payload].map(|it| encoding.encode_loosely(it));
                    client.notification(parcel.sender, &channel, &payload);
                }
            }
        }
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        self.leave_all();
    }
}

/// However its transaction ends, a parcel must not stay sealed and block those behind it.
impl Drop for Posted {
    fn drop(&mut self) {
        self.parcel.is_committed.get_or_init(|| false);
        for inbox in self.recipients.values() {
            let reader = inbox.0.lock().reader.take();
            reader.into_iter().for_each(Waker::wake);
        }
    }
}
