package dev.headgate.engine.draft;

/** How often one kind of guess has lately been right. Without recent evidence it is what such guesses usually achieve. */
final class HitRate {
    private static final double USUAL_WEIGHT = 4;
    private static final double KEPT = 0.97;

    private final double usual;
    private double hits;
    private double trials;

    HitRate(double usual) {
        this.usual = usual;
    }

    double chance() {
        return (hits + USUAL_WEIGHT * usual) / (trials + USUAL_WEIGHT);
    }

    void add(boolean hit) {
        fade();
        hits += hit ? 1 : 0;
        trials++;
    }

    void fade() {
        hits *= KEPT;
        trials *= KEPT;
    }
}
