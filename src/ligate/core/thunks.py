"""Decide where thunks go: the short pieces of code through which a branch reaches what is too far.

Thunks are gathered in islands, each of which lies at one of the sites that the caller offers between
its pieces of code. A request is for a slot within reach of some place. Requests with the same key
share a slot if they use the same island.

An island moves the code after it, which can put more branches out of range, so the caller lays out
and asks again until no island grows. Islands never shrink, so that comes to an end. It does so in a
few rounds, because an island that exists is preferred, and a new one is not put at the very limit.
"""

import cython

from ligate.core.buffers import align_up, new_column, new_ints
from ligate.core.columns import gather, group_rows, last_at_most, sorted_rows
from ligate.core.native import Column, Ints, i64, inline, native, table

NO_SITE = -1
MARGIN = 16  # a new island leaves one part in this many of the reach unused


@table
class Islands:
    def __init__(self, site_count: i64, reach: i64, slot_size: i64, overhead: i64, granule: i64) -> None:
        """An island's size is its overhead and its slots, rounded up to a multiple of the granule."""
        self._reach: i64 = reach
        self._slot_size: i64 = slot_size
        self._overhead: i64 = overhead
        self._granule: i64 = granule
        self.size: Column = new_column(site_count)  # by site
        self._sites: Column = new_column(0)
        self._open: Ints = new_ints(site_count)  # the sites that have an island
        self._open_count: i64 = 0

        # By request
        self.site: Ints = new_ints(0)
        self.slot: Ints = new_ints(0)

    def plan(self, sites: Column, places: Column, keys: Column) -> bool:
        """Give each request a slot, and tell whether an island has to grow.

        `sites` are the ascending positions at which islands would start. No argument holds a negative number.
        """
        self._sites = sites
        self.site, self.slot = new_ints(len(places)), new_ints(len(places))
        self._choose_sites(places, sorted_rows(places))
        by_key = sorted_rows(keys)
        rows, starts = group_rows(gather(self.site, by_key), len(sites))
        return self._fill_slots(keys, gather(by_key, rows), starts)

    def _choose_sites(self, places: Column, order: Ints) -> None:
        with cython.nogil:
            site = NO_SITE
            for index in range(len(order)):
                place = places[order[index]]
                if site == NO_SITE or not self._reaches(site, place):
                    site = self._site_for(place)
                self.site[order[index]] = site

    @inline
    def _reaches(self, site: i64, place: i64) -> bool:
        return place - self._reach < self._sites[site] < place + self._reach - self.size[site]

    @native
    def _site_for(self, place: i64) -> i64:
        """Requests come in ascending order, so the best site is the one furthest on."""
        best = NO_SITE
        for index in range(self._open_count):
            if self._open[index] > best and self._reaches(self._open[index], place):
                best = self._open[index]
        if best != NO_SITE:
            return best
        beyond = last_at_most(self._sites, place + self._reach - self._reach // MARGIN) + 1
        for site in range(max(beyond - 1, 0), min(beyond + 1, len(self._sites))):
            if self._reaches(site, place):
                self._open[self._open_count] = site
                self._open_count += 1
                return site
        return NO_SITE

    def _fill_slots(self, keys: Column, requests: Ints, starts: Column) -> bool:
        """`requests` are grouped by site, and sorted by key."""
        grew = 0
        with cython.nogil:
            for site in range(len(self._sites)):
                slots = 0
                for index in range(starts[site], starts[site + 1]):
                    if not slots or keys[requests[index]] != keys[requests[index - 1]]:
                        slots += 1
                    self.slot[requests[index]] = slots - 1
                needed = align_up(self._overhead + slots * self._slot_size, self._granule)
                if slots and needed > self.size[site]:
                    self.size[site], grew = needed, 1
        return bool(grew)
