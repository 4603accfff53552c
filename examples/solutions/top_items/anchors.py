import numpy as np
from top_items import TopItems as MostRated


class BestRated(MostRated):
    def _item_scores(self, places, y):
        return np.bincount(places, y) / np.bincount(places)
