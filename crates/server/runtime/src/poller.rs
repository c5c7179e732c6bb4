//! One worker's epoll set: its sockets, the listeners, a bell and an alarm.

use crate::{Listener, Socket};
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

const ZERO: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const INPUT_EDGE: EventFlags = EventFlags::IN.union(EventFlags::ET);

/// Where an event comes from.
pub enum Source {
    Socket { task: usize },
    Listener(usize),
    Bell,
    Alarm,
}

impl Source {
    fn encode(self) -> EventData {
        EventData::new_u64(match self {
            Self::Socket { task } => (task as u64) << 2,
            Self::Listener(index) => (index as u64) << 2 | 1,
            Self::Bell => 2,
            Self::Alarm => 3,
        })
    }

    pub fn of(event: &Event) -> Self {
        let bits = event.data.u64() as usize;
        match bits & 3 {
            0 => Self::Socket { task: bits >> 2 },
            1 => Self::Listener(bits >> 2),
            2 => Self::Bell,
            _ => Self::Alarm,
        }
    }
}

pub struct Poller {
    epoll: OwnedFd,
    /// Never read: each write is an edge, and its 64-bit count does not fill.
    bell: OwnedFd,
    /// Never read either. With it, a wait needs no timeout, and so no look at the clock.
    alarm: OwnedFd,
}

impl Poller {
    pub fn new(listeners: &[Listener]) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let alarm = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &bell, Source::Bell.encode(), INPUT_EDGE)?;
        epoll::add(&epoll, &alarm, Source::Alarm.encode(), INPUT_EDGE)?;
        for (index, listener) in listeners.iter().enumerate() {
            epoll::add(&epoll, listener, Source::Listener(index).encode(), EventFlags::ONESHOT)?;
        }
        Ok(Self { epoll, bell, alarm })
    }

    /// Reports the listener once, when it has a client. Any thread may ask; that wakes nobody.
    pub fn await_client(&self, listener: &Listener, index: usize) -> io::Result<()> {
        let once = EventFlags::IN | EventFlags::ONESHOT;
        Ok(epoll::modify(&self.epoll, listener, Source::Listener(index).encode(), once)?)
    }

    pub fn watch(&self, socket: &Socket, task: usize) -> io::Result<()> {
        let events = INPUT_EDGE | EventFlags::OUT | EventFlags::RDHUP;
        Ok(epoll::add(&self.epoll, socket, Source::Socket { task }.encode(), events)?)
    }

    pub fn forget(&self, socket: &Socket) -> io::Result<()> {
        Ok(epoll::delete(&self.epoll, socket)?)
    }

    /// Ends the worker's current or next wait.
    pub fn ring(&self) {
        rustix::io::write(&self.bell, &1u64.to_ne_bytes()).expect("the bell's count has room");
    }

    /// Replaces the alarm.
    pub fn set_alarm(&self, delay: Duration) {
        // A delay of zero would switch it off.
        let delay = delay.clamp(Duration::from_nanos(1), Duration::from_secs(3600));
        let it_value = Timespec::try_from(delay).expect("an hour fits");
        let once = Itimerspec { it_interval: ZERO, it_value };
        timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &once).expect("a valid delay");
    }

    /// Replaces `events` with new ones, of which there may be none.
    #[inline]
    pub fn poll(&self, events: &mut Vec<Event>, may_sleep: bool) -> io::Result<()> {
        events.clear();
        match epoll::wait(&self.epoll, spare_capacity(events), (!may_sleep).then_some(&ZERO)) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
