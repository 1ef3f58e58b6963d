"""Smoothed functional principal component analysis, with error bars."""
