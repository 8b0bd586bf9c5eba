package shop;

/** What travels, as JSON. */
public record Order(String item, int quantity) {}
