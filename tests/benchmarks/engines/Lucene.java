import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.StringJoiner;
import java.util.function.Function;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.FieldType;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexOptions;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.LogDocMergePolicy;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.BooleanClause.Occur;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.search.TermQuery;
import org.apache.lucene.search.TopScoreDocCollectorManager;
import org.apache.lucene.search.similarities.BM25Similarity;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.util.Version;

/**
 * Lucene for lucene_process.py, over standard input and output.
 *
 * <p>The arguments are "version", or "build" or "search" with a folder, k1, b and the form of the
 * input. The form "terms" is text that has already been analysed. LuceneText reads the others.
 */
public final class Lucene {
  static final String FIELD = "text";
  private static final int BUFFER_MB = 1024; // so that few segments are left to merge
  private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

  public static void main(String[] arguments) throws IOException {
    if (arguments[0].equals("version")) {
      System.out.println(Version.LATEST);
      return;
    }
    var bm25 = new BM25Similarity(Float.parseFloat(arguments[2]), Float.parseFloat(arguments[3]));
    String form = arguments[4];
    boolean isText = !form.equals("terms");
    try (var directory = new MMapDirectory(Path.of(arguments[1]))) {
      if (arguments[0].equals("build")) {
        build(directory, bm25, isText);
      } else {
        serve(directory, bm25, isText ? LuceneText.parser(form) : Lucene::union);
      }
    }
  }

  /** Indexes each line of input as a document, whose number is that of the line. */
  private static void build(MMapDirectory directory, BM25Similarity bm25, boolean isText)
      throws IOException {
    var type = new FieldType();
    type.setIndexOptions(
        isText ? IndexOptions.DOCS_AND_FREQS_AND_POSITIONS : IndexOptions.DOCS_AND_FREQS);
    var config = new IndexWriterConfig(isText ? LuceneText.EVERY_WORD : new WhitespaceAnalyzer());
    config.setSimilarity(bm25).setRAMBufferSizeMB(BUFFER_MB);
    config.setMergePolicy(new LogDocMergePolicy()); // the default policy reorders segments
    try (var writer = new IndexWriter(directory, config)) {
      for (String line; (line = INPUT.readLine()) != null; ) {
        writer.addDocument(Arrays.asList(new Field(FIELD, line, type)));
      }
      writer.forceMerge(1);
    }
  }

  /** Answers each line of input: "hits" or "time", then k, then queries, all between tabs. */
  private static void serve(
      MMapDirectory directory, BM25Similarity bm25, Function<String, Query> parser)
      throws IOException {
    var searcher = new IndexSearcher(DirectoryReader.open(directory));
    searcher.setSimilarity(bm25);
    searcher.setQueryCache(null);
    IndexSearcher.setMaxClauseCount(Integer.MAX_VALUE);
    for (String line; (line = INPUT.readLine()) != null; ) {
      String[] request = line.split("\t");
      int k = Integer.parseInt(request[1]);
      Query[] queries = Arrays.stream(request).skip(2).map(parser).toArray(Query[]::new);
      var reply = new StringJoiner(" ");
      if (request[0].equals("hits")) {
        for (ScoreDoc hit : search(searcher, queries[0], k)) {
          reply.add(Integer.toString(hit.doc));
        }
      } else {
        for (long nanoseconds : time(searcher, queries, k)) {
          reply.add(Long.toString(nanoseconds));
        }
      }
      System.out.println(reply);
    }
  }

  private static Query union(String terms) {
    var union = new BooleanQuery.Builder();
    for (String term : terms.split(" ")) {
      union.add(new TermQuery(new Term(FIELD, term)), Occur.SHOULD);
    }
    return union.build();
  }

  private static long[] time(IndexSearcher searcher, Query[] queries, int k) throws IOException {
    long[] nanoseconds = new long[queries.length];
    for (int i = 0; i < queries.length; i++) {
      long start = System.nanoTime();
      search(searcher, queries[i], k);
      nanoseconds[i] = System.nanoTime() - start;
    }
    return nanoseconds;
  }

  /** Prunes as soon as it has k hits. By default, Lucene would first count a thousand. */
  private static ScoreDoc[] search(IndexSearcher searcher, Query query, int k) throws IOException {
    return searcher.search(query, new TopScoreDocCollectorManager(k, k)).scoreDocs;
  }
}
