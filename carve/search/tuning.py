"""The numbers that steer the search. None can make a result wrong: they trade runs, rounds and CPU.

`tests/benchmarks/virtual.py CASE --set NAME=VALUE` shows what one is worth. The first guesses at
each kind of edit's risk are in kinds.py.
"""

# Odds

# A first guess counts for so many failures. It is little, so that a hint that misleads is given up
# within a few probes.
PRIOR_FAILURES = 0.5
# And for at least so many edits. Otherwise two lucky cuts would make a poor kind look good.
PRIOR_EDITS = 6
# About so many members of a list are needed, however long it is.
NEEDED_PER_LIST = 3
# A unit less likely than this to be needed keeps nothing else alive.
DEAD_RISK = 0.15
# Code that ran is far less likely to go at once if it has this many lines.
LARGE_LINES = 50
# How many times likelier an edit is to be the needed one, if a wrong failure says that its name is
# missing, says its name at all, ends in its file, or passes through its file just before.
BLAME_MISSING, BLAME_WORD, BLAME_LAST_FILE, BLAME_FILE = 300, 12, 20, 5
# If a failure misses no more names than this, their edits are rejected without splitting the group.
MAX_BLAMED = 3

# Groups

# A group is filled until its chance falls to this, since an even chance tells the most.
GROUP_CHANCE = 0.45
# Riskier edits are tried alone: two of them would already make a poor group.
BULK_RISK = 0.3
# Above this risk an edit waits for the end, when its run also counts towards the last sweep. Above
# the second, even idle slots leave it to the sweep.
LONG_SHOT, NO_HOPE = 0.88, 0.955
# A rejected edit is worth another run once the tree has shrunk to this part of what it was. At the
# end, and in a wide pool, slots have nothing better to do.
RETRY_AT, IDLE_RETRY_AT = 0.3, 0.8
# A rewrite that would free so many lines is often held up by one last use that has since gone.
FREEING_RETRY_AT, FREED_LINES = 0.98, 3
# A slot is left idle rather than used for fewer expected lines than this.
WORTH_A_RUN = 0.05
# In a pool this wide, one run more costs next to nothing.
WIDE = 16
# From this width, a group is split when that is the best use of a slot.
SPLIT_WIDTH = 4
# Among this many edits grouping takes long, so a few groups more are made and kept.
MANY_EDITS, SPARE_GROUPS = 2000, 9
# A probe that is still running after so many rounds has most likely made the command hang.
OVERDUE_ROUNDS = 3

# Merging

# New probes are built only on wins that are at least this likely to go together.
SAFE_MERGE = 0.7
# With fewer runs or wins than these, prefixes tell more than random subsets.
SUBSET_RUNS, SUBSET_WINS = 16, 8
# A subset tells the most when it is about this likely to reproduce. The number of clashes is a
# guess, so subsets are sized for several multiples of it.
SUBSET_CHANCE, CLASH_MULTIPLES = 0.4, (0.5, 1, 2, 5)

# Tracing

# A tree that has shrunk to this part is traced again: what ran only for the parts cut is now dead.
# Where the listing that follows is costly, it must shrink further.
RETRACE_AT, COSTLY_RETRACE_AT = 0.8, 0.55
# After so many verdicts without a trace, or in a wide pool, far less is worth one run.
SLOW_VERDICTS, SLOW_RETRACE_AT = 40, 0.98
# A smaller tree has too little dead code left to pay for a run.
MIN_TRACED_LINES = 60

# The slice

# Code that never ran stays if it is no further than this from what did. A distance is like the
# logarithm of the chance that a fix needs it. These trade lines for results that pass with the fix.
FARTHEST = 2.0
# A slice with fewer lines than this can afford to keep what lies further out.
SMALL_SLICE = 400
# What it costs to enter an arm whose condition went the other way, and one whose condition was
# never tested. On top of that, one which ends in an error that no test expects.
ARM, UNTESTED_ARM, ERROR_ARM = 1.25, 0.25, 1.0
# To enter a function; a method that only the language would call; and a name that is only
# mentioned, where it would have to be called or imported.
CALL, CALLED_UNSEEN, MENTION = 0.05, 0.6, 1.0
# For each doubling of the lines that it would add, of the methods that share its name, and of the
# arms that it is one of.
SIZE, NAMESAKES, DISPATCH = 0.1, 0.1, 0.2
# More lines than this cost no more, so that a function which an arm calls always stays.
LARGEST = 100
# An arm that is too far out gives way to a stub if it has so many lines.
STUB_LINES = 3
# Of a registry with no more entries than this, all stay.
SMALL_REGISTRY = 12
# After so many, the build is taken to refuse stubs, as one does that allows no unused parameter.
MAX_REJECTED_STUBS = 2

# Listing

# Listing takes about a second for this many lines, and gets this part of the command's time. So a
# small tree or a slow command has a new listing after every verdict, and a large tree seldom.
LINES_PER_SECOND, LISTING_SHARE = 30_000, 0.03
# A listing is costly if it takes the share of more verdicts than this, or has more lines.
COSTLY_VERDICTS, COSTLY_LINES = 20, 4000
# A listing is spent when a new one promises this many times more than its best group. It is then
# replaced so many times sooner than its share allows, or less so if that is costly.
SPENT, HASTE, COSTLY_HASTE = 8, 8, 2.5
# In a wide pool verdicts come too fast for a listing after each.
LISTINGS_PER_ROUND = 12
# For so many slices of a new listing, a slot waits rather than run a group with less of a chance.
PATIENT_SLICES, PATIENT_CHANCE = 8, 0.42
# Below this many bytes a listing is finished at once. Above it, it is made in slices of so many
# bytes or units, which take a fraction of a second, so that the slots are kept busy.
QUICK_BYTES, SLICE_BYTES, SLICE_UNITS = 300_000, 100_000, 3000
# In a large tree, small and doubtful cuts beyond so many are not listed until it has shrunk.
MAX_LISTED = 2500
# What lies in a directory this likely to go is not listed until the directory has stayed.
MIN_REACH = 0.1
# A line is changed only to free about another.
WORTH_A_CUT_INSIDE = 1.5
# More users or callers than these never go together, and more than the last say nothing new.
MAX_USERS_CUT, MAX_CALLERS_CUT, MAX_USERS = 8, 12, 20
# A name that more dead members share ties only those of them that ran to its users.
MAX_NAMESAKES = 3
# Only the last so many places in an output are the failure's.
MAX_PLACES = 60

# Rewrites

# A cut inside a line gains a line for so many bytes.
BYTES_PER_LINE = 40
# Nesting of so many parts, or of so many nodes in a line, is halved. Less is peeled as quickly.
DEEP_UNITS, DEEP_NODES = 12, 5
# Only the largest few members of a list are tried in its place. The others go by deletion first.
MAX_LIFTED = 3
# Text with no grammar and more words between two separators is prose, and has no clauses.
MAX_TAIL_WORDS = 30
# A definition with more uses is shorter than its copies would be.
MAX_INLINED_USES = 6
# Where the layout is kept, a line is changed only if it has a name that occurs at most this often.
RARE_NAME = 3
# Where the layout is kept, no line grows longer than this.
LINE_WIDTH = 100
# A tree of so few bytes is read at a glance, even without spaces.
TINY_BYTES = 250
# In one of so few, every character is worth a run, whatever that does to its syntax.
EVERY_CHARACTER_BYTES = 64
# So many syntax trees are kept, since most listings find most files unchanged.
PARSED_FILES = 64

# Reading

# With more text than this in doubt, whole files are cheaper to try than to read.
MAX_READ_BYTES = 8 << 20
# In a larger tree, outlines are pruned rather than read again.
PRUNE_ABOVE_LINES = 6000
# A longer list is cut in so many runs of members, until it is shorter.
MAX_MEMBERS, MEMBER_RUNS = 2000, 256
# In a file this large, parts below a fraction of it are not looked into until it has shrunk.
LARGE_FILE, SMALLEST_FRACTION = 1 << 20, 200
# Each takes about a second: to collect a file's names, to find the lines that an output names, to
# lex it with Pygments, and to list its cuts inside lines. The last takes a tenth, for each merge.
MAX_NAMED_BYTES, MAX_VIEWED_BYTES, MAX_LEXED_BYTES = 2 << 20, 1 << 20, 300_000
MAX_PARSED_BYTES, MAX_CHECKED_BYTES = 1 << 18, 300_000
# A file of more bytes or lines than the first two is halved before it is read, down to the last
# two. Reading takes about a kilobyte of memory for each line, and a second for 30,000.
HALVE_ABOVE_BYTES, HALVE_ABOVE_LINES = 8 << 20, 200_000
HALVE_TO_BYTES, HALVE_TO_LINES = 1 << 20, 10_000
# Where halving gets nowhere, it is read after all if it is no larger than this.
MAX_OUTLINED_BYTES, MAX_OUTLINED_LINES = 64 << 20, 500_000
# Halving stops at so many pieces, which cost twice as many runs if all are needed. It stops at the
# first where there is a better way to go on, or no sign that anything can go.
FEW_PIECES, MAX_PIECES = 16, 1024
# So many levels of smaller pieces are listed too, for the slots of a wide pool.
HALVES_AHEAD = 3
# A point at which to halve a text is looked for within so many bytes.
SEAM_WINDOW = 32 << 10
# Deeper nesting would exhaust Python's stack.
MAX_DEPTH = 80

# Patches

# The risks of a patch's changes add up to this. One change is usually the cause, and with this sum
# a full group holds half of them.
NEEDED_CHANGES = 1.5
# How many times likelier a change is to be the cause if the failure names its function, if neither
# version ran it or opened its file, and if the first failing commit did not make it.
NAMED_CHANGE, IDLE_CHANGE, UNOPENED_CHANGE, OTHER_COMMITS_CHANGE = 30, 0.02, 0.0005, 0.002
# The chance that the cause needs no change beside the one function or hunk that holds it.
SELF_CONTAINED = 0.6
# At one time, so many of the likeliest changes are offered to be tried alone.
KEPT_ALONE = 12
