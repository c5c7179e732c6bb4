//! What the C library knows of this machine. Each call may block.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::ptr::null_mut;

pub fn user_name(user: u32) -> Option<String> {
    let (mut entry, mut found) = (MaybeUninit::<libc::passwd>::uninit(), null_mut());
    let mut texts = vec![0; 16 << 10];
    // SAFETY: each pointer is to memory of the size stated. `found` is then null or points to
    // `entry`, whose name is a C string in `texts`.
    let name = unsafe {
        libc::getpwuid_r(user, entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &mut found);
        CStr::from_ptr(found.as_ref()?.pw_name)
    };
    Some(name.to_str().ok()?.to_owned())
}

/// The addresses of the network interfaces, each with its netmask.
pub fn addresses() -> Vec<(IpAddr, IpAddr)> {
    let (mut first, mut found) = (null_mut(), Vec::new());
    // SAFETY: the list and all that it points to are valid until they are freed.
    unsafe {
        if libc::getifaddrs(&mut first) == 0 {
            let all = std::iter::successors(first.as_ref(), |it| it.ifa_next.as_ref());
            found.extend(all.filter_map(|it| ip_of(it.ifa_addr).zip(ip_of(it.ifa_netmask))));
            libc::freeifaddrs(first);
        }
    }
    found
}

/// # Safety
///
/// The pointer is null, or to a whole address of the family that it states.
unsafe fn ip_of(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as the caller has promised.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                let address = address.cast::<libc::sockaddr_in>().read_unaligned();
                Some(address.sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => {
                Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into())
            }
            _ => None,
        }
    }
}

pub fn host_name() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().to_owned())
}
