"""Work that the app hands to other processes: training and layouts."""
