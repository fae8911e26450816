from functools import partial

import fim

from bench.entrants import with_fpgrowth

itemsets = partial(with_fpgrowth.itemsets, algorithm=fim.eclat)
